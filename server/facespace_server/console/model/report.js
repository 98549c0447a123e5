/** A model's report, in a frame that can run no script. */

import { download } from "../core/api.js";
import { h } from "../core/dom.js";
import { save } from "../core/files.js";
import { button } from "../ui/controls.js";
import { later } from "../ui/states.js";

/** @import { View } from "../shell/screens.js" */

/** @param {View} view */
export async function reportScreen({ gallery, parameters, signal }) {
  return later(async () => {
    const page = await download("RenderReport", {
      gallery,
      version: Number(parameters.version ?? 0),
    });
    const src = URL.createObjectURL(page);
    signal.addEventListener("abort", () => URL.revokeObjectURL(src));
    return [
      h(
        "div.toolbar",
        h("p.faint.grow", "It shows faces and names. Erasing someone does not reach a saved copy."),
        button("Save a copy", () => save(page, `${gallery}-report.html`), { icon: "download" }),
      ),
      h("iframe.report", { src, sandbox: "", title: "The model's report" }),
    ];
  }, "Drawing the report. This can take a minute…");
}
