/** Commands for trying the API. */

/** @import { Scope } from "../core/session.js" */

/** @type {Record<string, [path: string, options: string]>} */
const EXAMPLES = {
  identify: ["identify", "--data-binary @photo.jpg"],
  enroll: ["enroll?subject=Ada", "--data-binary @photo.jpg"],
  reconstruct: ["reconstruct", "--data-binary @photo.jpg -o face.png"],
  manage: ["subjects", ""],
  admin: ["subjects", ""],
};

/**
 * A call that a key with these scopes may make. The key is typed in and piped to curl, so that it
 * is neither in the shell's history nor in the list of processes.
 * @param {string} gallery
 * @param {Scope[]} scopes
 */
export function curlExample(gallery, scopes) {
  const [path, options] = EXAMPLES[scopes.includes("identify") ? "identify" : scopes[0]];
  const name = encodeURIComponent(gallery).replaceAll("'", "%27");
  const url = new URL(`v1/galleries/${name}/${path}`, location.href);
  return [
    "printf 'Key: '; read -rs FACESPACE_KEY; \\",
    'echo "Authorization: Bearer $FACESPACE_KEY" | \\',
    `curl -H @- '${url}'${options && ` \\\n  ${options}`}`,
  ].join("\n");
}
