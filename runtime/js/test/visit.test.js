import assert from "node:assert/strict";
import { test } from "node:test";

import { whyOutdated } from "../example/visit.ts";

const photo = (outcome, hours, inverted) => ({ result: { outcome }, time: hours * 3_600_000, inverted });

for (const [what, earlier, counts] of [
  ["a clearance of the same day counts", photo("no_finding", 95, false), true],
  ["a clearance of an earlier visit does not count", photo("no_finding", 70, false), false],
  ["a clearance with the other setting does not count", photo("no_finding", 99, true), false],
  ["a referral always counts", photo("refer", 0, true), true],
  ["a failed photo always counts", photo("retake", 0, true), true],
]) {
  test(`in the example app, ${what}`, () =>
    assert.equal(whyOutdated(earlier, [earlier, photo("no_finding", 100, false)]) === null, counts));
}
