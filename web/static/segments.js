// A name as one segment of a URL's path, as model/url_segments.py reads it.

export const segment = (name) => encodeURIComponent([".", "..", "-"].includes(name) ? `${name} ` : name);
