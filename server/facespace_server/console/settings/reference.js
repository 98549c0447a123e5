/** The API's routes, as the server describes them. */

import { describeApi } from "../core/api.js";
import { h, prose } from "../core/dom.js";
import { may, ownKey } from "../core/session.js";
import { badge, card, copyable, disclosure } from "../ui/controls.js";
import { curlExample } from "./curl.js";

/** @import { Body, Description, Route } from "../core/api.js" */
/** @import { View } from "../shell/screens.js" */
/** @typedef {{name: string, description: string}} Field */

const FIRST_TOPIC = "Recognition";

/** @param {View} view */
export async function referenceScreen({ gallery }) {
  const { routes, schemas } = await describeApi();
  const intro = card(
    "Call it from your own app",
    h(
      "p",
      "Whatever this console does, an app can do over HTTP. ",
      h("a", { href: "openapi.json" }, "openapi.json"),
      " describes every field, and tools can make a client from it.",
    ),
    copyable(curlExample(gallery, may("identify") ? ["identify"] : ownKey.scopes), "the command"),
  );
  const byTopic = Map.groupBy(routes, (route) => route.tags[0]);
  const topics = [...new Set([FIRST_TOPIC, ...byTopic.keys()])].map((topic) => {
    const entries = byTopic.get(topic)?.map((route) => entry(route, schemas));
    return card(topic, h("div.routes", entries));
  });
  return [intro, topics];
}

/**
 * @param {Route} route
 * @param {Description["schemas"]} schemas
 */
function entry({ verb, path, description, parameters, requestBody, responses }, schemas) {
  const [text, scope] = description.split("\n\n");
  const [firstSentence, ...more] = text.split(/(?<=\.) /);
  const summary = [h("span.verb", verb), h("code", path), h("span.faint", prose(firstSentence))];

  /** @param {Body} [body] */
  function fieldsOf(body) {
    const message = body?.content["application/json"]?.schema.$ref?.split("/").at(-1);
    if (!message) return null;
    return Object.entries(schemas[message].properties).map(([name, rest]) => ({ ...rest, name }));
  }

  return disclosure(summary, () =>
    h(
      "div.stack.tight",
      h("p", prose(more.join(" ")), " ", badge(scope.replace(/\.$/, ""))),
      fieldList("It takes", fieldsOf(requestBody) ?? parameters),
      fieldList("It gives", fieldsOf(responses[200]) ?? []),
    ),
  );
}

/**
 * @param {string} title
 * @param {Field[]} fields
 */
function fieldList(title, fields) {
  const rows = fields.map(({ name, description }) =>
    h("div", h("dt", h("code", name)), h("dd", prose(description))),
  );
  return rows.length > 0 && [h("strong", title), h("dl.parameters", rows)];
}
