"""Simulated camera frames, made from a real photo: sweeps of focus and position, and blinks."""

import cv2
import numpy as np

WIDTH, HEIGHT = 640, 480
BLURS_PX = (6, 4, 2.5, 1.5, 0.75)  # Gaussian sigmas on each side of the focus
SKIN, SHADOW = (190, 135, 110), (8, 5, 4)


def framed(photo):
    """The photo's lit part, as large as fits in the middle of a black frame."""
    lit = cv2.medianBlur(photo.max(2), 5) > 15
    left, top, width, height = cv2.boundingRect(lit.astype(np.uint8))
    scale = min(WIDTH / width, HEIGHT / height)
    size = round(width * scale), round(height * scale)
    fitted = cv2.resize(photo[top : top + height, left : left + width], size, interpolation=cv2.INTER_AREA)
    frame = np.zeros((HEIGHT, WIDTH, 3), np.uint8)
    frame[(HEIGHT - size[1]) // 2 :, (WIDTH - size[0]) // 2 :][: size[1], : size[0]] = fitted
    return frame


def behind_the_mask(changed, frame):
    """A camera's mask lies behind its optics, so the field's rim stays sharp and still."""
    return cv2.bitwise_and(
        changed, changed, mask=(cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY) > 6).view(np.uint8)
    )


def blurred(frame, sigma_px):
    return behind_the_mask(cv2.GaussianBlur(frame, (0, 0), sigma_px), frame) if sigma_px else frame


def shifted(frame, right_px, down_px):
    return cv2.warpAffine(frame, np.float32([[1, 0, right_px], [0, 1, down_px]]), (WIDTH, HEIGHT))


def blinking(frame, closed, colour):
    """An upper lid with a curved, sharp edge, over the share `closed` of the frame's height."""
    axes = WIDTH, round(closed * HEIGHT) + HEIGHT // 2
    lid = cv2.ellipse(frame.copy(), (WIDTH // 2, -HEIGHT // 2), axes, 0, 0, 360, colour, -1)
    return behind_the_mask(lid, frame)


def exposed(frame, gain):
    return cv2.convertScaleAbs(frame, alpha=gain)


def noisy(frame, sigma, random):
    noise = sigma * random.standard_normal(frame.shape, np.float32)
    return (frame + noise + 0.5).clip(0, 255).astype(np.uint8)


def grey(frame):
    """(H, W). It stands in for an infrared preview, which has fainter vessels."""
    return cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY)


def focus_sweep(frame, random, noise=0, exposure=0, drift_px=0, blinks=0, is_grey=False):
    """Frames that pass through the focus, and the index of the one that is in focus with the eye open.

    `noise` is a sigma in levels. `exposure` and `drift_px` are the most that a frame's gain differs from 1,
    and its place from the middle. Each of the `blinks` is a further frame in focus, behind a lid.
    """
    before, after = random.integers(2, len(BLURS_PX) + 1, 2)
    sigmas = [*BLURS_PX[-before:], 0, *BLURS_PX[::-1][:after]]
    frames = [blurred(frame, sigma) for sigma in sigmas]
    for _ in range(blinks):
        at = random.integers(len(frames) + 1)
        frames.insert(at, blinking(frame, random.uniform(0.3, 1), (SKIN, SHADOW)[random.integers(2)]))
        sigmas.insert(at, None)

    def captured(each):
        each = shifted(each, *random.integers(-drift_px, drift_px + 1, 2))
        each = exposed(grey(each) if is_grey else each, 1 + random.uniform(-exposure, exposure))
        return noisy(each, noise, random) if noise else each

    return [captured(each) for each in frames], sigmas.index(0)


def write_video(path, frames, codec="FFV1"):
    """The default codec is lossless."""
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*codec), 30, frames[0].shape[1::-1])
    assert writer.isOpened()
    for frame in frames:
        writer.write(cv2.cvtColor(frame, cv2.COLOR_RGB2BGR))
    writer.release()
    return path
