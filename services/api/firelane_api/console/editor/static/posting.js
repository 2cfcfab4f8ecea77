// Sends the form without leaving the page, so that no failure can take what was typed.

export class Trouble extends Error {
  constructor(message, signedOut = false) {
    super(`${message} Nothing that you typed is lost.`);
    this.signedOut = signedOut;
  }
}

export const ZONE = Intl.DateTimeFormat().resolvedOptions().timeZone;
const token = (page) => page.querySelector("meta[name=csrf]");
const parsed = async (answer) => new DOMParser().parseFromString(await answer.text(), "text/html");

export const contents = (form) => new URLSearchParams(new FormData(form));

function send(form, action) {
  const body = contents(form);
  body.set("do", action);
  body.set("zone", ZONE);
  body.set("csrf", token(document).content);
  // With this Accept, a refusal comes as a problem document and not as a redirect.
  const headers = { Accept: "text/html, application/json", "X-Editor": "1" };
  return fetch(form.getAttribute("action"), { method: "POST", body, headers });
}

// Signing in again, in another tab, makes a session with another CSRF token.
async function renewed() {
  const fresh = token(await parsed(await fetch("/automations/new")))?.content;
  if (!fresh || fresh === token(document).content) return false;
  token(document).content = fresh;
  return true;
}

/** Gives the `page` that was answered, or the `location` to go to. Throws Trouble. */
export async function post(form, action) {
  let answer;
  try {
    answer = await send(form, action);
    if (answer.status === 403 && (await renewed())) answer = await send(form, action);
    if (answer.ok) return { location: answer.headers.get("Location"), page: await parsed(answer) };
  } catch {
    throw new Trouble("Firelane cannot be reached. Try again in a moment.");
  }
  if (answer.status === 401) throw new Trouble("Your session has ended. Sign in, then try again here.", true);
  const problem = await answer.json().catch(() => ({}));
  throw new Trouble(problem.detail ?? `Firelane answered ${answer.status}.`);
}
