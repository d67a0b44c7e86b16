// A plain form is sent once. A second click would drop the reply to the first, which has spent the link.

let isSent = false;
addEventListener("submit", (event) => (isSent ? event.preventDefault() : (isSent = true)));
addEventListener("pageshow", () => (isSent = false));
