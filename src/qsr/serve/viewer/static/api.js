// Calls to the server. A refusal is thrown with the server's own message.

export async function request(path, options) {
  const response = await fetch(path, options).catch(() => {
    throw new Error("The server does not answer.");
  });
  if (response.ok) return response;
  const refusal = await response.json().catch(() => ({}));
  throw new Error(refusal.detail ?? `The server answered with status ${response.status}.`);
}

export const feed = async (name) => (await request(`viewer/${name}`)).json();

// Ids become text, digit for digit.
const idsAsText = (key, value, context) =>
  key === "id" && typeof value === "number" ? (context?.source ?? String(value)) : value;

export async function call(method, path, content) {
  const isFile = content instanceof Blob;
  const headers = { "Content-Type": isFile ? content.type : "application/json" };
  const response = await request(path, { method, headers, body: isFile ? content : JSON.stringify(content) });
  return JSON.parse((await response.text()) || "null", idsAsText);
}

export const objectPath = (id) => `objects/${encodeURIComponent(id)}`;
