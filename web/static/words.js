// Counting things, as model/words.py does. The server starts each message's sentence, since only it can tell a name from a word.

export const counted = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

/** Only for words that are all Mustered's own. */
export const capitalized = (words) => words[0].toUpperCase() + words.slice(1);
