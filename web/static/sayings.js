// What to say once a write is done. A route that is not listed says its reply's `message`, or else its commit's subject.

import { capitalized, counted } from "./words.js";

const listed = (words) => new Intl.ListFormat("en").format(words);
const columnOf = ({ board, status }) => [...(document.getElementById(`columns-${board}`)?.options ?? [])].find(({ value }) => value === status)?.text ?? status;

const NO_CHANGES = /^(version|was(_.+)?|propose|yes)$/;
const TEXTS = ["description", "prompt", "checks", "labels", "skills", "emails", "routines"];
const NAMES = {
  due: "due date", parent: "issue", timezone: "time zone", wip_limit: "WIP limit", handoff: "hand-off", exempt: "exempt skills",
  notify: "people to notify", network: "internet access", plan_first: "plan first",
};

/** As “Set the due date of WEB-1 to 2027-03-25”. */
function changed(values, thing) {
  const given = Object.entries(values).filter(([name, value]) => !NO_CHANGES.test(name) && !(Array.isArray(value) && !value.length));
  const names = [...new Set(given.map(([name]) => name.replace(/^(add|remove)_/, "")))];
  if (!names.length) return `Nothing changed in ${thing}`;
  const [what, [[, value]]] = [`the ${listed(names.map((name) => NAMES[name] ?? name.replaceAll("_", " ")))} of ${thing}`, given];
  if (names.length > 1 || TEXTS.includes(names[0])) return `Saved ${what}`;
  if (typeof value === "boolean") return `Switched ${value ? "on" : "off"} ${NAMES[names[0]] ?? `“${capitalized(names[0])}”`} for ${thing}`;
  return ["", "none"].includes(value) ? `Cleared ${what}` : `Set ${what} to ${value}`;
}

const pausedOrChanged = (values, thing) => ("paused" in values ? `${values.paused ? "Paused" : "Resumed"} ${thing}` : changed(values, thing));
const moved = (item) => `Moved ${item.ref} to ${columnOf(item)}`;
const filed = (item) => `Filed ${item.ref}`;

function updated(item, values) {
  if (values.status) return moved(item);
  if ("assignee" in values) return item.assignee ? `Assigned ${item.ref} to ${item.assignee}` : `Unassigned ${item.ref}`;
  return changed(values, item.ref);
}

function synced({ pulled, pushed, proposal, trouble }, { follow, restore }) {
  const moves = [pulled && `pulled ${pushed ? pulled : counted(pulled, "commit")}`, pushed && `pushed ${counted(pushed, "commit")}`].filter(Boolean);
  const sentences = [
    follow ? "Took the remote's history" : restore && "Restored what was dropped",
    moves.length && capitalized(moves.join(" and ")),
    proposal && `The remote refused the push, so the changes are on the branch ${proposal}`,
    trouble && capitalized(trouble),
  ];
  return sentences.filter(Boolean).join(". ") || "Already in sync with the remote";
}

function repaired({ fixed, total }) {
  const left = total ? `That leaves ${counted(total, "problem")} to mend by hand` : "No problem is left";
  return `${fixed.length ? `Made ${counted(fixed.length, "repair")}` : "Found nothing to repair"}. ${left}`;
}

/** mustered.yml may hold a limit lower. */
function limited({ limits }, values) {
  const [name, asked] = values.limits.split("=");
  const [{ value }, words] = [limits.find((limit) => limit.name === name), name.replaceAll("_", " ")];
  return `Set ${words} to ${asked}${value < Number(asked) ? `, but mustered.yml keeps it at ${value}` : ""}`;
}

function connectorChanged({ name }, { enable, disable, agent, ...values }) {
  if (enable || disable) return `Switched ${name} ${enable ? "on" : "off"} for ${enable ?? disable}`;
  const [mode, words] = Object.entries({ on: "On", ask: "Ask first", off: "Off" }).find(([mode]) => values[mode]) ?? [];
  return mode ? `Set ${listed(values[mode])} to ${words}, for ${agent ?? "every agent"}` : `Saved the connector ${name}`;
}

function sandboxChanged(_, { add_folders: added, remove_folders: removed, ...values }) {
  return added || removed ? `Commands ${added ? "may" : "cannot"} read ${added ?? removed}` : changed(values, "the sandbox");
}

function checksChanged({ board, checks }, values) {
  if ("preview" in values) return values.preview.trim() ? `Pull requests on ${board} can be previewed` : `${board} has no previews`;
  if ("unsandboxed" in values) return `The commands of ${board} ${values.unsandboxed ? "may run without" : "run only in"} a sandbox`;
  return checks.length ? `A merge on ${board} must pass ${counted(checks.length, "check")}` : `Merges on ${board} are unchecked`;
}

function approvalChanged({ board, always_needs_approval: always, approval_paths: paths }) {
  if (always) return `Every merge on ${board} needs a person's approval`;
  return paths.length ? `A change to ${counted(paths.length, "path")} needs a person's approval` : `Agents merge on ${board} without a person's approval`;
}

function reverted({ number, state, url, refs, released_to: live }) {
  const done = state === "merged" ? `Reverted ${refs[0]}` : url ? `Opened #${number}, which reverts ${refs[0]} once you merge it` : `Queued the revert of ${refs[0]} as #${number}`;
  return live ? `${done}. It stays in ${live} until the next release` : done;
}

function commentedOnCode({ thread, draft }, values) {
  if (draft) return `Added your ${values.thread ? "reply" : "comment"} to your review`;
  return `${values.thread ? "Replied" : "Commented"} on ${thread.path}`;
}

function reviewed({ verdict, number, comment_count: count, ref, assignee }) {
  const comments = count ? `, with ${counted(count, "comment")}` : "";
  if (verdict !== "changes_requested") return `${verdict === "approved" ? "Approved" : "Reviewed"} #${number}${comments}`;
  return `Requested changes to #${number}${comments}${assignee ? `. ${ref} is with ${assignee}` : ""}`;
}

function queued({ items }) {
  const [done, held] = [items.length === 1 ? `Queued ${items[0].agent} on ${items[0].subject}` : `Queued ${counted(items.length, "run")}`, items.find(({ waits }) => waits)];
  return held ? `${done}, but ${held.waits.text}` : done;
}

function checked({ items }) {
  const faults = items.filter(({ level }) => level === "fault").length;
  return `Checked GitHub, and found ${faults ? counted(faults, "fault") : "no fault"}`;
}

/** Each gets the reply, what was sent, the parts of the path that stand at a `*`, and the replies of earlier routes. */
const SAYINGS = {
  "POST /items": filed,
  "POST /items/*/tasks": filed,
  "PATCH /items/*": updated,
  "POST /items/*/move": moved,
  "DELETE /items/*": ({ deleted: [item, ...tasks] }) => `Deleted ${item}${tasks.length ? ` and its ${counted(tasks.length, "task")}` : ""}`,
  "POST /items/*/comments": ({ ref, type }, { keep_open }) => `${type === "question" && !keep_open ? "Answered" : "Commented on"} ${ref}`,
  "POST /items/*/answer": ({ ref }) => `Answered ${ref}`,
  "POST /items/*/questions": ({ ref, assignee }) => `Asked ${assignee ?? "the team"} in ${ref}`,
  "POST /items/*/links": ({ ref }, values) => `Linked ${ref} to ${Object.values(values)[0]}`,
  "DELETE /items/*/links": ({ ref }, values) => `Unlinked ${Object.values(values)[0]} from ${ref}`,
  "POST /bulk-edit": ({ changed: refs }) => (refs.length ? `Changed ${counted(refs.length, "item")}` : "Those items were like that already"),
  "POST /undo": ({ title }) => `Undone: ${title}`,

  "POST /items/*/pull": ({ number }) => `Opened pull request #${number}`,
  "DELETE /items/*/pull": ({ number }) => `Closed pull request #${number}`,
  "POST /items/*/revert": reverted,
  "POST /items/*/pull/merge": ({ number, base, queue, checks_note }) => (queue ? `Put #${number} in the merge queue` : `Merged #${number} into ${base}${checks_note === "unchecked" ? ", unchecked" : ""}`),
  "DELETE /items/*/pull/merge": ({ number }) => `Took #${number} out of the merge queue`,
  "POST /items/*/pull/checks": ({ number }) => `Checking #${number} again`,
  "POST /items/*/pull/comments": commentedOnCode,
  "PATCH /items/*/pull/comments/*": ({ thread, draft }) => `Saved your ${draft ? "draft" : thread ? "comment" : "review"}`,
  "POST /items/*/pull/threads/*/resolve": ({ path }) => `Resolved the thread on ${path}`,
  "POST /items/*/pull/threads/*/reopen": ({ path }) => `Reopened the thread on ${path}`,
  "PUT /items/*/pull/viewed": (_, { path, viewed }) => `Marked ${path.split("/").at(-1)} as ${viewed ? "viewed" : "not viewed"}`,
  "POST /items/*/pull/reviews": reviewed,
  "POST /items/*/release": ({ number, approver }) => `Asked ${approver ?? "an admin"} to approve the release in #${number}`,
  "POST /items/*/verify/run": ({ reruns }) => `Started the checks on ${counted(reruns.length, "commit")}`,
  "PUT /boards/*/repository": ({ board, github, url }) => `${board} works on ${github ?? url}`,
  "PATCH /boards/*/repository": checksChanged,
  "POST /items/*/pull/preview": ({ ref }) => `Starting the preview of ${ref}`,
  "POST /boards/*/repository/trial": ({ repository }) => `Trying the commands on ${repository.development}`,
  "PATCH /boards/*/repository/approval": approvalChanged,
  "POST /boards/*/repository/fetch": ({ board, trouble }) => (trouble ? capitalized(trouble) : `Fetched the repository of ${board}`),

  "POST /boards": ({ key }) => `Added the board ${key}`,
  "PATCH /boards/*": ({ key }, values) => changed(values, key),
  "POST /boards/*/columns": (_, { name }) => `Added the column ${name}`,
  "PATCH /boards/*/columns/*": ({ columns }, values, [, column]) => {
    const nameOf = (wanted) => columns.find(({ id }) => id === wanted)?.name ?? wanted;
    if (values.name) return `Renamed the column to ${values.name}`;
    return values.before ? `Moved ${nameOf(column)} before ${nameOf(values.before)}` : changed(values, nameOf(column));
  },
  "DELETE /boards/*/columns/*": (_, __, [board, status]) => `Removed the column ${columnOf({ board, status })}`,
  "POST /boards/*/milestones": ({ title }) => `Added the milestone ${title}`,
  "PATCH /boards/*/milestones/*": ({ title }, values) => changed(values, "title" in values ? "the milestone" : title),
  "PUT /boards/*/values/*": ({ key }) => `Saved the value ${key}`,
  "POST /boards/*/template": () => "Took the template's update",
  "PUT /guidelines/*": (_, __, [scope]) => `Saved the guidelines of ${scope === "organization" ? "the organization" : scope}`,
  "POST /skills": ({ name }) => `Added the skill ${name}`,
  "PUT /skills/*": ({ name }) => `Saved the skill ${name}`,

  "POST /boards/*/recurring": ({ title }) => `Added the recurring task “${title}”`,
  "PATCH /boards/*/recurring/*": ({ title }, values) => pausedOrChanged(values, `“${title}”`),
  "POST /boards/*/recurring/*/run": filed,
  "POST /routines": ({ name }) => `Added the routine ${name}`,
  "PATCH /routines/*": ({ name }, values) => pausedOrChanged(values, name),
  "POST /routines/*/run": ({ routine, status, note }) => (["queued", "running"].includes(status) ? `Queued a run of ${routine}` : `${routine} did not start: ${note ?? status}`),
  "POST /routines/*/cancel": () => "Cancelled the firing",
  "POST /chat": () => "Sent the message",
  "POST /chat/*/stop": () => "Stopped the reply",

  "POST /runs": queued,
  "POST /runs/*/messages": ({ agent, subject, ended }, { redirect }) => (ended ? `Commented on ${subject}` : redirect ? `Redirected ${agent} on ${subject}` : `Sent to ${agent}`),
  "DELETE /runs/*": ({ agent, subject }) => `Ended the run of ${agent} on ${subject}`,
  "PUT /agents/*/connection": ({ handle }, { fallback }, __, earlier) =>
    fallback ? `Gave ${handle} a fallback` : `Connected ${listed([...earlier.map((each) => each.handle), handle])}`,
  "PUT /agents/*/parallel": ({ handle, connection: { parallel } }) =>
    `${handle} may have ${counted(parallel, "run")} at once`,
  "DELETE /agents/*/connection": ({ handle, connection }) => (connection ? `Removed a fallback of ${handle}` : `Disconnected ${handle}`),
  "POST /agents/*/test": ({ agent }) => `Queued a test run for ${agent}`,
  "PUT /providers/*": ({ name }) => `Added the provider ${name}`,
  "PATCH /providers/*": ({ name }) => `Saved the provider ${name}`,
  "POST /connectors": ({ name }) => `Added the connector ${name}`,
  "PATCH /connectors/*": connectorChanged,
  "POST /connectors/*/refresh": ({ name, tools }) => `${name} has ${counted(tools.length, "tool")}`,

  "POST /members": ({ handle }) => `Added ${handle}`,
  "PATCH /members/*": ({ handle }, values) => (values.remove_emails ? `Removed ${values.remove_emails}` : changed(values, handle)),
  "PUT /members/*/away": ({ handle, away_until: until }) => `Marked ${handle} as away until ${until}`,
  "DELETE /members/*/away": ({ handle }) => `Marked ${handle} as back`,
  "PATCH /settings": (_, values) => changed(values, "the organization"),
  "PATCH /limits": limited,
  "PATCH /sandbox": sandboxChanged,
  "PUT /slack": ({ bot, team }) => `Connected @${bot} in ${team}`,
  "PATCH /slack": ({ channel }) => (channel ? `Results go to the channel ${channel}` : "Results go to no channel"),
  "DELETE /keys/*": () => "Revoked the key",
  "DELETE /worker-keys/*": () => "Revoked the key",
  "DELETE /alerts/deliveries": () => "Dismissed the messages that failed",
  "POST /proposals/*/accept": () => "Accepted the proposal",
  "POST /proposals/*/reject": () => "Rejected the proposal",
  "POST /github/check": checked,
  "POST /sync": synced,
  "PUT /sync/remote": ({ url }) => `Set the remote to ${url}`,
  "POST /repair": repaired,
};

const PATTERNS = Object.entries(SAYINGS).map(([route, say]) => [new RegExp(`^${route.replace(" ", " /api").replaceAll("*", "([^/]+)")}$`), say]);

/** `outcome` is what `outcomeOf` returned. */
export function sayingFor({ route, values, reply, did, earlier = [] }) {
  for (const [pattern, say] of PATTERNS) {
    const [found, ...parts] = route.split(/[#?]/)[0].match(pattern) ?? [];
    if (found) return say(reply, values, parts.map(decodeURIComponent), earlier);
  }
  return reply.message ?? (did || "Saved");
}
