/** A training or a rollback, as it goes. */

import { call } from "../core/api.js";
import { fill, h } from "../core/dom.js";
import { sleep } from "../core/timing.js";
import { capitalised } from "../core/words.js";
import { button } from "../ui/controls.js";
import { toast } from "../ui/toast.js";

/** @import { View } from "../shell/screens.js" */

/**
 * It draws the screen again when the run ends.
 * @param {View} view
 * @param {Api.Run} first
 */
export function runProgress(view, first) {
  const { gallery, signal } = view;
  const title = first.cause === "rollback" ? "Bringing a version back" : "Training";
  const [stage, bar] = [h("span.faint"), h("progress", { "aria-label": title })];

  async function follow() {
    let run = first;
    while (run.state === "running" && !signal.aborted) {
      fill(stage, capitalised(run.stage));
      bar.value = run.progress;
      run = await call("GetRun", { gallery, run_id: run.id, wait_seconds: 0.4 });
    }
    if (run.state === "succeeded") toast(`Version ${run.model_version} is ready.`);
  }

  // After an error too: the screen then shows that, or follows the run again.
  follow()
    .catch(() => sleep(2))
    .then(view.refresh);
  return h(
    "div.card.summary",
    h("div.grow", h("p", { role: "status" }, h("strong", `${title}… `), stage), bar),
    button("Cancel", () => call("CancelRun", { gallery, run_id: first.id })),
  );
}
