// Calls to the server. A failure is thrown with the server's own words.

import { t } from "./words.js";

export async function api(method, path, body) {
  const isJson = body !== undefined && !(body instanceof Blob);
  const headers = { "x-requested-with": "tenfold", ...(isJson && { "content-type": "application/json" }) };
  const response = await fetch(`/api${path}`, { method, headers, body: isJson ? JSON.stringify(body) : body }).catch(() => {
    throw new Error(t("The server cannot be reached."));
  });
  const answer = await response.json().catch(() => null);
  if (!response.ok) throw Object.assign(new Error(answer?.detail ?? `HTTP ${response.status}`), { status: response.status });
  return answer;
}

export const get = (path) => api("GET", path);

/** Tell the frame that its lists may be out of date. */
export const changed = () => dispatchEvent(new Event("changed"));
