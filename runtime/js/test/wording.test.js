/** The example app's headlines, also for results that the shipped bundle does not give. */

import assert from "node:assert/strict";
import { test } from "node:test";

import { sentence, summarisePatient, summarisePhoto } from "../example/wording.ts";

/** A referral for `deciding`, with these classes flagged. */
function referral(deciding, flagged, more = {}) {
  return {
    outcome: "refer",
    urgent: false,
    limited_to: null,
    eye: "right",
    quality: { reasons: [] },
    explanation: `A disease is found: the probability of ${deciding} is 0.512, and it refers from 0.249.`,
    diseases: Object.fromEntries(
      Object.entries(flagged).map(([name, probability]) => [name, { probability, flagged: true }]),
    ),
    ...more,
  };
}
const occlusion = referral("vascular_occlusion", { amd: 0.9, vascular_occlusion: 0.4 }, { urgent: true });
const patient = (verdict, ...results) =>
  summarisePatient({ verdict, photos: results.map((result) => ({ result })) });

for (const [what, result, headline] of [
  [
    "the urgent disease first",
    occlusion,
    "Refer urgently: suspected vascular occlusion, macular degeneration",
  ],
  [
    "retinopathy once",
    referral("diabetic_retinopathy", { diabetic_retinopathy: 0.9, referable_dr: 0.8 }),
    "Refer: suspected referable diabetic retinopathy",
  ],
  [
    "no flag that a poor photo could explain",
    referral("glaucoma", { cataract: 0.6, glaucoma: 0.8 }, { quality: { reasons: ["blurred"] } }),
    "Refer: suspected glaucoma",
  ],
  [
    "no flag that does not refer",
    referral("glaucoma", { myopia: 0.9, glaucoma: 0.5 }, { limited_to: ["glaucoma"] }),
    "Refer: suspected glaucoma",
  ],
  [
    "three diseases at most",
    referral("amd", { amd: 0.9, myopia: 0.8, glaucoma: 0.7, cataract: 0.6 }),
    "Refer: suspected macular degeneration, myopia, glaucoma and 1 more",
  ],
  ["no disease where none is flagged", referral("normal", {}), "Refer: not shown to be healthy"],
]) {
  test(`a referral's headline names ${what}`, () => assert.equal(summarisePhoto(result).headline, headline));
}

test("a patient's headline starts with the urgent eye, and leaves out the flags of a retake", () => {
  const others = [
    referral("glaucoma", { glaucoma: 0.9 }),
    referral("cataract", { cataract: 0.4 }, { outcome: "retake" }),
  ];
  assert.equal(
    patient({ outcome: "refer", urgent: true }, ...others, occlusion).headline,
    "Refer urgently: suspected vascular occlusion, macular degeneration, glaucoma",
  );
  assert.equal(
    patient({ outcome: "refer" }, others[1], others[1]).headline,
    "Refer: no clear view of the retina",
  );
});

test("a limited clearance says what was looked for", () => {
  assert.match(
    patient({ outcome: "no_finding", limited_to: ["amd"] }).meaning,
    /looked for: macular degeneration\.$/,
  );
});

test("an explanation is given in words and percentages", () => {
  assert.equal(
    sentence(referral("amd", {}).explanation),
    "A disease is found: the probability of macular degeneration is 51.2%, and it refers from 24.9%.",
  );
});
