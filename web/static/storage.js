// What the browser keeps. Its storage may be full or refused, and the app has to work all the same.

function attempt(work, otherwise) {
  try {
    return work();
  } catch {
    return otherwise;
  }
}

/** `set` returns whether the value was kept. */
const storage = (name) => ({
  get: (key) => attempt(() => window[name].getItem(key), null),
  set: (key, value) => attempt(() => (window[name].setItem(key, value), true), false),
  remove: (key) => attempt(() => window[name].removeItem(key)),
  keys: () => attempt(() => Object.keys(window[name]), []),
});

export const [lasting, forTab] = ["localStorage", "sessionStorage"].map(storage);

const settled = (request) => new Promise((done, fail) => Object.assign(request, { onsuccess: () => done(request.result), onerror: () => fail(request.error) }));

/** Records with an `id`, in IndexedDB. Those that it refuses last as long as the page, and `put` returns false. */
export function records(name, kind) {
  const unkept = new Map();
  const database = (async () => {
    const opening = indexedDB.open(name);
    opening.onupgradeneeded = () => opening.result.createObjectStore(kind, { keyPath: "id" });
    return settled(opening);
  })().catch(() => null);
  // A lack of room shows only when the transaction ends.
  const run = async (method, argument) => {
    const transaction = (await database).transaction(kind, "readwrite");
    const request = transaction.objectStore(kind)[method](argument);
    await new Promise((oncomplete, onabort) => Object.assign(transaction, { oncomplete, onabort }));
    return request.result;
  };
  const tried = (...request) => run(...request).catch(() => undefined);
  return {
    get: async (id) => unkept.get(id) ?? tried("get", id),
    all: async () => [...((await tried("getAll")) ?? []).filter(({ id }) => !unkept.has(id)), ...unkept.values()],
    put: (record) => run("put", record).then(() => (unkept.delete(record.id), true), () => (unkept.set(record.id, record), false)),
    remove: (id) => (unkept.delete(id), tried("delete", id)),
    clear: () => (unkept.clear(), tried("clear")),
  };
}
