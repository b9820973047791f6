// The number of tasks that need this person, in the page's title and beside "Tasks".

import { keepConnected } from "./live.js";

const COUNT = /^\(\d+\) /;

export function setTitle(title) {
  document.title = (document.title.match(COUNT)?.[0] ?? "") + title;
}

// `changed` is called whenever a task that this person may see has changed.
export function watchInbox({ changed, closed } = {}) {
  const received = ({ needs_you: count }) => {
    document.title = (count ? `(${count}) ` : "") + document.title.replace(COUNT, "");
    const badge = document.getElementById("needs-you");
    if (badge) Object.assign(badge, { textContent: count, hidden: !count });
    changed?.();
  };
  keepConnected(() => "/ws/inbox", { received, closed });
}
