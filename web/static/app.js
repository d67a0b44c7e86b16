import { showCarriedAnswer } from "./answers.js";
import { handleBoard } from "./board.js";
import { handleClicks } from "./clicks.js";
import { handleDialogs } from "./dialogs.js";
import { handleDrafts } from "./drafts.js";
import { handleDragging } from "./drag.js";
import { handleEditing } from "./editing.js";
import { handleFields } from "./fields.js";
import { handleForms } from "./forms.js";
import { handleKeys } from "./keys.js";
import { followChanges } from "./live.js";
import { handleMentions } from "./mentions.js";
import { handleLeaving } from "./saves.js";
import { handleSignOut } from "./signout.js";
import { handleSuggestions } from "./suggestions.js";
import { handleTimes } from "./times.js";
import { toast } from "./toasts.js";
import { handleUploads } from "./uploads.js";

handleClicks(() => toast("That had just appeared or moved, so nothing was done"));
handleDialogs();
handleDrafts();
handleFields();
handleForms();
handleLeaving();
handleEditing();
handleUploads();
handleBoard();
handleDragging();
handleKeys();
handleMentions();
handleSignOut();
handleSuggestions();
handleTimes();
followChanges();
showCarriedAnswer();

// On a phone, tabs scroll sideways.
document.querySelector(".tabs [aria-current]")?.scrollIntoView({ block: "nearest", inline: "nearest" });
