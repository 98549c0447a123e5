/** Waiting. */

/** @param {number} seconds */
export function sleep(seconds) {
  return new Promise((resolve) => setTimeout(resolve, 1000 * seconds));
}

/**
 * A function that runs `action` once its calls have paused, as when someone stops typing.
 * @param {() => void} action
 */
export function afterPause(action) {
  let timer = 0;
  return () => {
    clearTimeout(timer);
    timer = setTimeout(action, 180);
  };
}
