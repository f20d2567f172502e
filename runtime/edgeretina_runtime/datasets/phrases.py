"""The diagnoses that are known in words, and the classes that each one means.

Phrases are separated by commas. `diagnoses.py` ignores their letter case, spaces and inner hyphens.
"""

from __future__ import annotations


def _each(starts: str, ends: str) -> str:
    return ", ".join(f"{start} {end}" for start in starts.split(",") for end in ends.split(","))


def _graded(severity: str) -> str:
    names = f"{_DR}, {_NPDR}"
    return f"{_each(severity, names)}, {_each(names, severity)}"


_DR = "diabetic retinopathy, dr"
_NPDR = f"npdr, non-proliferative retinopathy, {_each('non-proliferative', _DR)}"
_AMD = "amd, armd, age-related macular degeneration, macular degeneration"

# Names of a whole class. Only for these does "no ..." mean that the class is absent.
CLASS_NAMES = {
    "diabetic_retinopathy": _DR,
    "glaucoma": "glaucoma, glaucomatous optic neuropathy",
    "cataract": "cataract, cataracts",
    "amd": _AMD,
    "hypertensive_retinopathy": "hypertensive retinopathy, htn retinopathy",
    "myopia": "myopia, pathological myopia, pathologic myopia, degenerative myopia",
    "referable_dr": _each("referable", _DR),
    "vascular_occlusion": "vascular occlusion, retinal vascular occlusion",
    "retinal_detachment": "retinal detachment",
    "maculopathy": "maculopathy",
    "macular_edema": "macular edema",
    "epiretinal_membrane": "epiretinal membrane, erm",
    "drusen": "drusen",
    "myelinated_fibres": "myelinated nerve fibers, myelinated nerve fiber, myelinated fibers",
    "media_opacity": "media opacity, refractive media opacity",
}

# Retinopathy by its grade on the international scale.
DR_GRADES = {
    1: _graded("mild"),
    2: _graded("moderate"),
    3: _graded("severe"),
    4: f"pdr, {_each('proliferative', _DR)}, proliferative retinopathy",
}

# Every other phrase, under the classes that it means.
MEANINGS: dict[tuple[str, ...], str] = {
    ("normal",): """normal, normal fundus, fundus normal, normal retina, normal eye, normal exam, healthy,
        healthy eye, healthy retina, healthy fundus, unremarkable, within normal limits, wnl, nad,
        no abnormality, no abnormalities, no abnormality detected, no finding, no findings, no disease,
        no pathology, healthy eyes, normal eyes, healthy control, normal control,
        no abnormalities detected""",
    # Remarks on the photo, which say nothing of the eye.
    (): """lens dust, low image quality, poor image quality, low quality, poor quality, image offset,
        optic disc photographically invisible, no fundus image, anterior segment image, ungradable,
        ungradeable, not gradable, out of focus""",
    ("diabetic_retinopathy",): f"{_NPDR}, {_each('background', _DR)}",
    ("diabetic_retinopathy", "referable_dr"): CLASS_NAMES["referable_dr"] + ", diabetic maculopathy",
    ("diabetic_retinopathy", "referable_dr", "macular_edema"): """diabetic macular edema, dme, dmo, csme,
        clinically significant macular edema""",
    ("glaucoma",): """poag, pacg, open-angle glaucoma, primary open-angle glaucoma, angle-closure glaucoma,
        primary angle-closure glaucoma, normal-tension glaucoma""",
    ("cataract",): _each(
        "nuclear, cortical, posterior subcapsular, senile, age-related, mature, immature, dense", "cataract"
    ),
    ("amd",): _each("wet, neovascular, exudative", _AMD) + ", geographic atrophy",
    ("amd", "drusen"): _each("dry, non-exudative, non-neovascular", _AMD),
    (
        "myopia",
    ): "high myopia, myopia retinopathy, myopic retinopathy, myopic maculopathy, myopic degeneration",
    ("vascular_occlusion",): _each(
        "retinal, branch retinal, central retinal", "vein occlusion, artery occlusion"
    )
    + ", vein occlusion, artery occlusion, rvo, brvo, crvo, rao, brao, crao",
    ("retinal_detachment",): _each("rhegmatogenous, tractional, exudative", "retinal detachment, rd"),
    ("maculopathy",): "macular hole, central serous chorioretinopathy, central serous retinopathy, cscr",
    ("macular_edema",): "cystoid macular edema, cme",
    ("epiretinal_membrane",): """macular epiretinal membrane, epiretinal membrane over the macula,
        optic disc epiretinal membrane, epimacular membrane, macular epimacular membrane, macular pucker""",
    ("media_opacity",): "vitreous degeneration, vitreous opacity, vitreous hemorrhage, asteroid hyalosis",
    ("other",): """other, other disease, other diseases, other abnormality, abnormal color of optic disc,
        abnormal pigment, arteriosclerosis, atrophic change, atrophy,
        chorioretinal atrophy, chorioretinal scar, chorioretinitis,
        chorioretinal atrophy with pigmentation proliferation, chorioretinopathy, choroidal nevus,
        choroidal neovascularization, choroiditis, coloboma, congenital choroidal coloboma,
        depigmentation of the retinal pigment epithelium, diffuse chorioretinal atrophy,
        diffuse retinal atrophy, fundus laser photocoagulation spots,
        glial remnants anterior to the optic disc, idiopathic choroidal neovascularization,
        intraretinal hemorrhage, intraretinal microvascular abnormality, laser scars, laser spot,
        laser spots, macular coloboma, macular pigmentation disorder, macular scar,
        microvascular anomalies, morning glory syndrome, optic atrophy, optic disc edema, optic discitis,
        optic nerve atrophy, optic neuritis, oval yellow-white atrophy, papilledema, peripapillary atrophy,
        pigment epithelium proliferation, pigmentation disorder, post laser photocoagulation,
        post retinal laser surgery, retina fold, retinal hemorrhage, retinal pigment epithelial hypertrophy,
        retinal pigment epithelium atrophy, retinal pigmentation, retinal tear, retinal vascular sheathing,
        retinitis pigmentosa, retinochoroidal coloboma, silicone oil eye, spotted membranous change,
        tessellated fundus, vessel tortuosity, wedge white line change, white vessel""",
}
