import { handleBoard } from "./board.js";
import { handleDialogs } from "./dialogs.js";
import { handleDrafts } from "./drafts.js";
import { handleDragging } from "./drag.js";
import { handleEditing } from "./editing.js";
import { handleForms } from "./forms.js";
import { handleKeys } from "./keys.js";
import { followChanges } from "./live.js";
import { handleTimes } from "./times.js";

handleDialogs();
handleDrafts();
handleForms();
handleEditing();
handleBoard();
handleDragging();
handleKeys();
handleTimes();
followChanges();
