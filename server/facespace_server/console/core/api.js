/** The one way to call the server: by a call's name in the protos. /openapi.json has the route. */

/**
 * @typedef {object} Operation What /openapi.json says of a route.
 * @property {string} operationId
 * @property {string} description
 * @property {string[]} tags
 * @property {{name: string, in: string, description: string}[]} parameters
 * @property {Body} [requestBody]
 * @property {Record<string, Body>} responses
 */
/** @typedef {Operation & {verb: string, path: string}} Route */
/** @typedef {{content: Record<string, {schema: {$ref?: string}}>}} Body */
/** @typedef {{properties: Record<string, {description: string}>}} Schema */
/** @typedef {{routes: Route[], schemas: Record<string, Schema>}} Description */
/** @typedef {keyof Api.Calls} CallName */

const JSON_TYPE = "application/json";
const UNREACHABLE = "The server is not answering.";

/** Tells of "reachable", "unreachable" and "refused-key", as calls find them. */
export const connection = new EventTarget();

export class ApiError extends Error {
  /** @param {Partial<Api.Failure>} failure */
  constructor({ reason = "", subreason = "", message }) {
    super(message);
    this.reason = subreason || reason;
  }
}

/**
 * @param {unknown} error
 * @param {string} reason
 */
export function hasReason(error, reason) {
  return error instanceof ApiError && error.reason === reason;
}

/** @param {unknown} error */
export function isRefusedKey(error) {
  return hasReason(error, "BAD_KEY");
}

/** How many calls of this tab may have changed something. */
export let writes = 0;

let key = "";

/** @param {string} secret What every later call is sent with. */
export function useKey(secret) {
  key = secret;
}

/**
 * @template {CallName} Name
 * @param {Name} name
 * @param {Api.Calls[Name]["request"]} request
 * @param {Blob} [file] The body, for a call that takes one picture or an archive.
 * @returns {Promise<Api.Calls[Name]["reply"]>}
 */
export async function call(name, request, file) {
  const response = await send(name, request, JSON_TYPE, file);
  return orUnreachable(response.json());
}

/**
 * The reply of a call that gives a file.
 * @template {CallName} Name
 * @param {Name} name
 * @param {Api.Calls[Name]["request"]} request
 */
export async function download(name, request) {
  const response = await send(name, request, "*/*");
  return orUnreachable(response.blob());
}

/** Ask whether the server is there, without a key. `connection` tells the answer. */
export async function ping() {
  await reach("health").catch(() => {});
}

/** @type {Description | undefined} */
let description;

/** The API's own description of its routes and its messages. */
export async function describeApi() {
  if (!description) {
    /** @type {{paths: Record<string, Record<string, Operation>>, components: Description}} */
    const { paths, components } = await (await reach("openapi.json")).json();
    const routes = Object.entries(paths).flatMap(([path, verbs]) =>
      Object.entries(verbs).map(([verb, rest]) => ({ ...rest, path, verb: verb.toUpperCase() })),
    );
    description = { routes, schemas: components.schemas };
  }
  return description;
}

/**
 * @param {string} name
 * @param {Record<string, any>} request
 * @param {string} accept
 * @param {Blob} [file]
 */
async function send(name, request, accept, file) {
  // A call whose gallery is optional has a second route, for all galleries.
  const ids = request.gallery ? [name] : [`${name}OfAll`, name];
  const { routes } = await describeApi();
  const [route] = ids.flatMap((id) => routes.filter((each) => each.operationId === id));
  if (route.parameters.some((each) => each.name === "request_id")) writes += 1;
  const asJson = route.requestBody && !file;
  const path = route.path.slice(1).replace(/{(\w+)}/g, (_, field) => segment(request[field]));
  const query = new URLSearchParams();
  for (const [field, value] of asJson ? [] : Object.entries(request)) {
    if (value === undefined || route.path.includes(`{${field}}`)) continue;
    for (const each of [value].flat()) query.append(field, each);
  }
  return reach(`${path}?${query}`, {
    method: route.verb,
    headers: {
      accept,
      authorization: `Bearer ${key}`,
      "content-type": asJson ? JSON_TYPE : "application/octet-stream",
    },
    body: asJson ? JSON.stringify(request) : file,
  });
}

/** @param {string | number} value */
function segment(value) {
  // A browser reads "." and ".." as steps along the path. The server ignores a space after a name.
  return encodeURIComponent(/^\.\.?$/.test(`${value}`) ? `${value} ` : value);
}

/**
 * @param {string} url
 * @param {RequestInit} [options]
 */
async function reach(url, options) {
  const response = await orUnreachable(fetch(url, options));
  const failure = response.ok ? null : await orUnreachable(failureIn(response));
  connection.dispatchEvent(new Event("reachable"));
  if (!failure) return response;
  const error = new ApiError(failure);
  if (isRefusedKey(error)) connection.dispatchEvent(new Event("refused-key"));
  throw error;
}

/**
 * One that is not JSON comes from a proxy, which also answers for a server that is down.
 * @param {Response} response
 */
function failureIn(response) {
  return response.json().catch((error) => {
    if (response.status >= 500) throw error;
    return { message: `A proxy before the server refused this, with status ${response.status}.` };
  });
}

/**
 * @template T
 * @param {Promise<T>} transfer
 */
async function orUnreachable(transfer) {
  try {
    return await transfer;
  } catch {
    connection.dispatchEvent(new Event("unreachable"));
    throw new ApiError({ reason: "UNREACHABLE", message: UNREACHABLE });
  }
}
