/** Files: from a drop or a chooser, to the server, and back to the disk. */

import { h } from "./dom.js";

/** @typedef {{file: File, folder: string}} Found A file, and its folder's name if it has one. */

// What systems leave beside photos. Anything else is sent, so a photo needs no extension.
const LITTER = /^\.|^(thumbs\.db|desktop\.ini|__MACOSX|@eaDir)$/i;
const NO_PICTURE = /\.(txt|csv|json|xml|xmp|aae|pdf|docx?|xlsx?|zip|mov|mp4|mkv|avi|md)$/i;

/**
 * @param {FileList} files From a chooser of files, or of a folder.
 * @returns {Found[]}
 */
export function chosenFiles(files) {
  return [...files].flatMap((file) => {
    const folders = file.webkitRelativePath.split("/").slice(0, -1);
    const isWanted = !folders.length || [...folders.slice(1), file.name].every(mayHoldPhoto);
    return isWanted ? [{ file, folder: folders.at(-1) ?? "" }] : [];
  });
}

/**
 * @param {DataTransfer} transfer
 * @returns {Promise<Found[]>}
 */
export async function droppedFiles(transfer) {
  const found = [...transfer.items].map((item) => {
    const [entry, file] = [item.webkitGetAsEntry(), item.getAsFile()];
    if (entry?.isDirectory) return walk(entry, "");
    return file ? [{ file, folder: "" }] : [];
  });
  return (await Promise.all(found)).flat();
}

/**
 * @param {FileSystemEntry} entry
 * @param {string} folder
 * @returns {Promise<Found[]>}
 */
async function walk(entry, folder) {
  if (folder && !mayHoldPhoto(entry.name)) return [];
  if (entry.isFile) {
    const fileEntry = /** @type {FileSystemFileEntry} */ (entry);
    return [{ file: await new Promise((...settle) => fileEntry.file(...settle)), folder }];
  }
  const reader = /** @type {FileSystemDirectoryEntry} */ (entry).createReader();
  /** @type {FileSystemEntry[]} */
  const entries = [];
  // A reader gives only some entries at a time.
  for (;;) {
    const some = await new Promise((...settle) => reader.readEntries(...settle));
    if (!some.length) break;
    entries.push(...some);
  }
  return (await Promise.all(entries.map((each) => walk(each, entry.name)))).flat();
}

/** @param {string} name Of a file or a folder. */
function mayHoldPhoto(name) {
  return !LITTER.test(name) && !NO_PICTURE.test(name);
}

const LARGEST_PHOTO = 64 * 2 ** 20;

/**
 * A photo as the API takes it.
 * @param {File} file
 * @param {Api.Box | null} [box] Which face.
 * @returns {Promise<Api.Request<Api.Image>>}
 */
export function asImage(file, box) {
  return new Promise((resolve, reject) => {
    if (file.size > LARGEST_PHOTO)
      throw new Error(`${file.name} is over 64 MB. Use a smaller photo.`);
    if (!file.size) throw new Error(`${file.name} is empty.`);
    const reader = new FileReader();
    reader.onload = () => resolve({ encoded: `${reader.result}`, label: file.name, box });
    reader.onerror = () => reject(new Error(`${file.name} cannot be read. Was it moved?`));
    reader.readAsDataURL(file);
  });
}

/**
 * Hand a file to the browser's downloads.
 * @param {Blob} content
 * @param {string} name
 */
export function save(content, name) {
  const url = URL.createObjectURL(content);
  h("a", { href: url, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(url), 60_000);
}
