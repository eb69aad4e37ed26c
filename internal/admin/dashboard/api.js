// Calls to the admin API. Its address is relative, so the page also works under a path of another proxy.

const tokenKey = "forecache-admin-token";
const timeoutMillis = 15_000;

export class Refusal extends Error {
  constructor(status, detail) {
    super(detail);
    this.status = status;
  }
}

export const setToken = (token) => sessionStorage.setItem(tokenKey, token);
export const forgetToken = () => sessionStorage.removeItem(tokenKey);

// call sends a GET, or a POST if there is a body, and returns the answer with its status.
export async function call(path, body) {
  const token = sessionStorage.getItem(tokenKey);
  const response = await fetch(`api/${path}`, {
    method: body ? "POST" : "GET",
    headers: token ? { Authorization: `Bearer ${token}` } : {},
    body: body && JSON.stringify(body),
    signal: AbortSignal.timeout(timeoutMillis),
  });
  if (!response.ok) {
    const problem = await response.json().catch(() => ({}));
    throw new Refusal(response.status, problem.detail ?? `the admin API answered ${response.status}`);
  }
  return { status: response.status, answer: await response.json() };
}
