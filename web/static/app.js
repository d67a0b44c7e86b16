import { handleDragging } from "./drag.js";
import { handleForms } from "./forms.js";
import { followChanges } from "./live.js";
import { showTimes } from "./times.js";

handleForms();
handleDragging();
followChanges();
showTimes();
setInterval(showTimes, 1000);
