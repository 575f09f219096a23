// The running service's API. Paths are relative, so that the page works behind a proxy's prefix.

const PATIENCE_MS = 15000, SESSION = "stallwatch-session", NAME = "stallwatch-name";

async function call(method, path, body) {
  const session = method !== "GET" && localStorage.getItem(SESSION);
  const response = await fetch(`api/v1/${path}`, {
    method,
    body: body && JSON.stringify(body),
    headers: session ? { Authorization: `Bearer ${session}` } : {},
    signal: AbortSignal.timeout(PATIENCE_MS),
  });
  const answer = await response.json();
  if (!response.ok) throw Object.assign(new Error(answer.error), { status: response.status });
  return answer;
}

const read = (path, query) => call("GET", query ? `${path}?${new URLSearchParams(query)}` : path);

// Asks for the token if need be. Null if the reader declines.
async function write(method, path, body) {
  if (!localStorage.getItem(SESSION) && !(await logIn())) return null;
  try {
    return await call(method, path, body && { ...body, by: localStorage.getItem(NAME) ?? "" });
  } catch (error) {
    if (error.status !== 401) throw error;
    localStorage.removeItem(SESSION);
    return write(method, path, body);
  }
}

function logIn() {
  const fields = [
    h("p.dim", "The token is STALLWATCH_TOKEN, or else the file named token in the service's state directory."),
    field("Your name, for others to see", { name: "by", autocomplete: "username", maxlength: 100, value: localStorage.getItem(NAME) }),
    field("Token", { name: "token", type: "password", autocomplete: "current-password", required: "" }),
  ];
  return ask("Log in", fields, "Log in", async ({ token, by }) => {
    localStorage.setItem(SESSION, (await call("POST", "login", { token })).session);
    localStorage.setItem(NAME, by);
    return true;
  });
}

// Series become a trace, as in a report. One named like `kind/Resize/failing` is of a part.
function tracesOf(subject, series) {
  const times = (Object.values(series)[0] ?? []).map(([at]) => at);
  const steps = times.map((at, n) => at - (times[n - 1] ?? 0)), traces = new Map();
  for (const [name, points] of Object.entries(series)) {
    const [, part = "", reading] = name.match(/^(?:((?:kind|rule)\/.*)\/)?(.*)$/s);
    if (!traces.has(part)) traces.set(part, { steps, widths: times.map(() => 0), gaps: [], highs: {}, lows: {} });
    traces.get(part).highs[reading] = points.map(([, value]) => value);
  }
  const parts = [...traces].filter(([part]) => part).map(([part, trace]) =>
    ({ name: part.slice(5), kind: part.startsWith("kind"), system: subject.system, trace }));
  return { trace: traces.get(""), parts, first: times[0] ?? subject.first };
}

const nameOf = ({ system, cluster, name }) => ({ system, cluster, name });
