import { handleBoard } from "./board.js";
import { handleDialogs } from "./dialogs.js";
import { handleDrafts } from "./drafts.js";
import { handleDragging } from "./drag.js";
import { handleEditing } from "./editing.js";
import { handleForms } from "./forms.js";
import { handleKeys } from "./keys.js";
import { followChanges } from "./live.js";
import { handleMentions } from "./mentions.js";
import { handleSuggestions } from "./suggestions.js";
import { handleTimes } from "./times.js";

handleDialogs();
handleDrafts();
handleForms();
handleEditing();
handleBoard();
handleDragging();
handleKeys();
handleMentions();
handleSuggestions();
handleTimes();
followChanges();

// On a phone, tabs scroll sideways.
document.querySelector(".tabs [aria-current]")?.scrollIntoView({ block: "nearest", inline: "nearest" });
