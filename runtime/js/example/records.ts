/** Patients and their photos, kept in this browser's IndexedDB and nowhere else. */

import type { Output, PatientDict, ResultDict } from "edgeretina";
import { type DBSchema, openDB } from "idb";

export interface ScreenedPhoto {
  /** In milliseconds since 1970. It tells a patient's photos apart. */
  time: number;
  result: ResultDict;
  declared: Output[];
  /** For each mask whose patches the bundle counts, the count of each class. */
  counts: Record<string, Record<string, number>>;
  inverted: boolean;
  /** The field of view, and what is drawn over it. The file itself is not kept. */
  picture: Blob;
  overlay: Blob | null;
}

export type Verdict = Omit<PatientDict, "left" | "right">;
export type Judge = (photos: ScreenedPhoto[]) => Promise<Verdict>;
export type Change = (photos: ScreenedPhoto[]) => ScreenedPhoto[];

export interface Patient {
  id: number;
  name: string;
  time: number;
  photos: ScreenedPhoto[];
  /** Of these photos, but for those that visit.ts leaves out; null with none. */
  verdict: Verdict | null;
}

interface Schema extends DBSchema {
  patients: { key: number; value: Patient };
}

const opening = openDB<Schema>("edgeretina", 1, {
  upgrade: (database) => database.createObjectStore("patients", { keyPath: "id", autoIncrement: true }),
});

const otherTabs = new BroadcastChannel("edgeretina");

export function onChangeInOtherTab(listener: () => void): void {
  otherTabs.addEventListener("message", listener);
}

/** The newest first. */
export async function listPatients(): Promise<Patient[]> {
  return (await (await opening).getAll("patients")).reverse();
}

export async function getPatient(id: number): Promise<Patient | undefined> {
  return (await opening).get("patients", id);
}

export async function addPatient(name = ""): Promise<number> {
  void navigator.storage?.persist(); // or a browser that is short of space may clear them
  const patient: Omit<Patient, "id"> = { name, time: Date.now(), photos: [], verdict: null };
  return (await opening).add("patients", patient as Patient);
}

export async function renamePatient(id: number, name: string): Promise<void> {
  await update(id, (patient) => ({ ...patient, name }));
}

/** Saves photos together with their joint outcome, so that neither is ever seen without the other. */
export async function changePhotos(id: number, change: Change, judge: Judge): Promise<void> {
  const times = (patient: Patient) => patient.photos.map(({ time }) => time).join();
  // A transaction cannot wait for the judge, so start again if another tab got there first.
  for (let before; (before = await getPatient(id));) {
    const [photos, seen] = [change(before.photos), times(before)];
    const verdict = photos.length > 0 ? await judge(photos) : null;
    if (await update(id, (now) => (times(now) === seen ? { ...now, photos, verdict } : undefined))) return;
  }
}

export async function deletePatient(id: number): Promise<void> {
  await (await opening).delete("patients", id);
  otherTabs.postMessage(null);
}

export async function deleteAllPatients(): Promise<void> {
  await (await opening).clear("patients");
  otherTabs.postMessage(null);
}

/** Whether it was saved. A patient who has been deleted stays deleted. */
async function update(id: number, change: (patient: Patient) => Patient | undefined): Promise<boolean> {
  const { store, done } = (await opening).transaction("patients", "readwrite");
  const patient = await store.get(id);
  const changed = patient && change(patient);
  await Promise.all([changed && store.put(changed), done]);
  otherTabs.postMessage(null);
  return Boolean(changed);
}
