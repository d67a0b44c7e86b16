// A pull request's page.

import { handleCommit } from "./pull_commit.js";
import { handleFiles } from "./pull_files.js";
import { handleReviewKeys } from "./pull_keys.js";
import { handleLinks } from "./pull_links.js";
import { handlePanes } from "./pull_panes.js";
import { handleComposers } from "./review_composers.js";
import { handleLines } from "./review_lines.js";
import { handleThreads } from "./review_threads.js";

handlePanes();
handleCommit();
handleFiles();
handleThreads();
handleComposers();
handleLines();
handleLinks();
handleReviewKeys();
