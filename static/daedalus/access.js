// Notices that the page's reader was signed out or may no longer see it, and says so.

const SIGNED_OUT = "You are signed out, so this page is no longer updated. ";
const SHUT_OUT = "You no longer have access to this page, so it is not updated. Ask a maintainer for a role. ";

export let hasAccess = true;

export const isRefusal = (response) => response.redirected || [403, 404].includes(response.status);

// A socket never says why it was refused, and one part may be gone while the page is not. So this
// asks for the page itself.
export async function checkAccess() {
  if (!hasAccess || !(await isRefused(location.href))) return;
  const isSignedOut = await isRefused("/account/");
  if (hasAccess) showLoss(isSignedOut);
  hasAccess = false;
}

async function isRefused(url) {
  const response = await fetch(url, { method: "HEAD" }).catch(() => null);
  return Boolean(response) && isRefusal(response);
}

function showLoss(isSignedOut) {
  const signIn = `/login/?${new URLSearchParams({ next: location.pathname + location.search })}`;
  const link = document.createElement("a");
  Object.assign(link, isSignedOut ? { href: signIn, text: "Sign in" } : { href: "/", text: "Go to your tasks" });
  const notice = Object.assign(document.createElement("p"), { className: "notice error", role: "alert" });
  notice.append(isSignedOut ? SIGNED_OUT : SHUT_OUT, link);
  const banner = Object.assign(document.createElement("div"), { id: "no-access", className: "ui" });
  banner.append(notice);
  document.querySelector("main").prepend(banner);
}
