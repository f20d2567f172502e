"""The RGB colour of each mark, shared by the overlay, the masks' palettes and the report's legend."""

COLOURS = {
    "artery": (255, 0, 0),
    "vein": (0, 60, 255),
    "disc": (0, 220, 70),
    "cup": (110, 0, 150),
    "zone": (255, 255, 255),
    "fovea": (0, 255, 255),
    "microaneurysm": (255, 120, 255),
    "haemorrhage": (40, 0, 40),
    "hard_exudate": (200, 255, 0),
    "soft_exudate": (150, 210, 255),
}
# For the classes of a user's own mask, in turn. None is like one of the above, or like a retina.
SPARE_COLOURS = ((255, 255, 0), (255, 0, 255), (140, 255, 140), (0, 150, 150), (170, 170, 255), (0, 0, 0))
