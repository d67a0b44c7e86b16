"""Small exports, each written by hand after its tracker's format."""

import json

JIRA = """\
Summary,Issue key,Issue id,Issue Type,Status,Status Category,Priority,Assignee,Assignee Id,Reporter,Reporter Id,\
Created,Resolved,Due date,Labels,Labels,Description,Parent,Outward issue link (Blocks),Inward issue link (Blocks),\
Fix versions,Custom field (Story Points),Comment,Comment,Last Viewed
Checkout,SHOP-1,101,Epic,In Progress,In Progress,Highest,Zoë Park,712020:aaaaaaaa-0000-4000-8000-000000000001,\
Raj Mehta,712020:aaaaaaaa-0000-4000-8000-000000000002,03/Feb/26 9:05 AM,,15/Mar/26 12:00 AM,web,money,"h2. Goal
# pay, *fast*
{code:sql}select *a* from t{code}",,,,1.0,,\
"04/Feb/26 1:30 PM;712020:aaaaaaaa-0000-4000-8000-000000000002;Yes; see [spec|https://example.com/s]",\
04/Feb/26 1:30 PM;712020:aaaaaaaa-0000-4000-8000-000000000009;Agreed,01/Mar/26 8:00 AM
Cart page,SHOP-2,102,Story,Shipped it,Done,Minor,,,Raj Mehta,712020:aaaaaaaa-0000-4000-8000-000000000002,\
05/Feb/26 12:10 PM,20/Feb/26 4:30 PM,,,,,101,SHOP-3,,,5,,,
Card form,SHOP-3,103,Sub-task,Code Review,In Progress,Medium,,,,,06/Feb/26 9:00 AM,,,,,,102,,OPS-9,,,,,
"""

LINEAR = """\
ID,Team,Title,Description,Status,Estimate,Priority,Project,Creator,Assignee,Labels,Created,Completed,Canceled,\
Due Date,Parent issue,Project Milestone,Related to,Blocked by,Duplicate of
ENG-1,Eng,Sync,'- first,Todo,3,Urgent,Mobile,ana@example.com,kim@example.com,"Bug, API",2026-02-03T09:05:00.000Z,,,\
Sun Mar 15 2026 00:00:00 GMT+0700 (Indochina Time),,Beta,ENG-3,,
ENG-2,Eng,Retry,,Triage,,No priority,,kim@example.com,,,2026-02-04T10:00:00.000Z,,,,ENG-1,,,"ENG-3, ENG-4",
ENG-3,Eng,Queue,,Live,,Low,,,,,2026-02-04T11:00:00.000Z,2026-02-20T16:30:00.000Z,,,,,,,
ENG-4,Eng,Queues,,Duplicate,,Low,,,,,2026-02-05T11:00:00.000Z,,2026-02-21T08:00:00.000Z,,,,,,ENG-3
"""

SHEET = """\
ID,Title,Description,Status,Assignee,Labels,Priority,Due,Blocked by,Created,Cost centre
1,Fix login,"Two lines,
with a comma",To Do,Kim Lee,"auth, web",High,2027-01-31,,2026-02-13,North
2,Café menu,,In Progress,,,Low,2027-02-01,1,2026-02-14,
3,Old work,,Done,,,,,,2026-02-15,South
"""

BEADS = "".join(
    json.dumps(issue) + "\n"
    for issue in (
        {
            "id": "bd-a1",
            "title": "Sync",
            "description": "Why",
            "design": "How",
            "status": "in_progress",
            "priority": 0,
            "issue_type": "epic",
            "assignee": "kim",
            "created_by": "raj",
            "created_at": "2026-02-03T09:05:00.123456789-08:00",
            "labels": ["api"],
            "metadata": {"a: b": [1]},
            "comments": [{"id": 1, "author": "raj", "text": "Go", "created_at": "2026-02-04T10:00:00Z"}],
        },
        {
            "id": "bd-a1.1",
            "title": "Retry",
            "status": "open",
            "priority": 2,
            "dependencies": [
                {"issue_id": "bd-a1.1", "depends_on_id": "bd-a1", "type": "parent-child"},
                {"issue_id": "bd-a1.1", "depends_on_id": "bd-b2", "type": "blocks"},
                {"issue_id": "bd-a1.1", "depends_on_id": "bd-b2", "type": "discovered-from"},
            ],
        },
        {"id": "bd-b2", "title": "Queue", "status": "closed", "priority": 4, "closed_at": "2026-02-20T16:30:00Z"},
    )
)

_KIM = {"id": "m1", "fullName": "Kim Lee", "username": "kiml"}
_CARD = "6981ba3c0000000000000001"
TRELLO = json.dumps(
    {
        "name": "Launch",
        "lists": [{"id": "l1", "name": "Doing"}, {"id": "l2", "name": "Someday", "closed": True}],
        "members": [_KIM, {"id": "m2", "fullName": "Raj Mehta", "username": "rajm"}],
        "customFields": [{"id": "f1", "name": "Size", "options": [{"id": "o1", "value": {"text": "Large"}}]}],
        "cards": [
            {
                "id": _CARD,
                "idShort": 1,
                "shortLink": "aB3dE",
                "name": "Landing page",
                "desc": "Make it",
                "idList": "l1",
                "idMembers": ["m1", "m2"],
                "labels": [{"name": "web", "color": "red"}, {"name": "", "color": "green"}],
                "due": "2026-03-15T12:00:00.000Z",
                "badges": {"comments": 3},
                "customFieldItems": [{"idCustomField": "f1", "idValue": "o1"}],
            },
            {"id": "6981ba3c0000000000000002", "idShort": 2, "shortLink": "fG6hI", "name": "Blog", "idList": "l2"},
        ],
        "checklists": [
            {
                "idCard": _CARD,
                "name": "Steps",
                "checkItems": [
                    {"name": "b", "pos": 2, "state": "incomplete"},
                    {"name": "a", "pos": 1, "state": "complete"},
                ],
            }
        ],
        "actions": [
            {"id": f"a{n}", "type": "commentCard", "date": f"2026-02-0{n}T10:00:00.000Z", "memberCreator": _KIM}
            | {"data": {"text": text, "card": {"id": _CARD}}}
            for n, text in ((5, "Later"), (4, "Sooner"))
        ],
    },
    indent=1,
)

BACKLOG = {
    "config.yml": 'project_name: "Shop"\nstatuses: ["To Do", "In Progress", "Live"]\n',
    "milestones/m-0 - beta.md": '---\nid: m-0\ntitle: "Beta"\n---\n',
    "docs/doc-1 - Guide.md": "# Guide\n",
    "tasks/task-1 - Login.md": """\
---
id: TASK-1
title: 'Login: fix #1'
status: To Do
assignee:
  - '@kim'
  - '@raj'
created_date: '2026-02-03 09:05'
labels:
  - auth
milestone: m-0
dependencies: []
priority: high
ordinal: 1000
---

## Description

<!-- SECTION:DESCRIPTION:BEGIN -->
Some text
<!-- SECTION:DESCRIPTION:END -->

## Acceptance Criteria
<!-- AC:BEGIN -->
- [ ] #1 It works
<!-- AC:END -->

## Comments

<!-- COMMENTS:BEGIN -->
author: @raj
created: 2026-02-04 10:00
---
author: is the first word here
---

created: 2026-02-04 10:00
---
Second
---
<!-- COMMENTS:END -->
""",
    "tasks/task-001.01 - Old-style.md": """\
---
id: task-001.01
title: CLI: parse [flags]
status: "In Progress"
assignee: @kim
reporter: @raj
created_date: 05-02-26
labels: [cli, "open
dependencies: [2, task-99]
parent_task_id: task-001
status: In Progress
---
## Description
Old text

<!-- COMMENTS:BEGIN -->
<!-- COMMENT:BEGIN -->
index: 1
author: kim
created: 2026-02-06T08:00:00Z

Marked
<!-- COMMENT:END -->
<!-- COMMENTS:END -->
""",
    "completed/task-2 - Shipped.md": "---\nid: task-2\ntitle: Shipped\nstatus: Live\n---\n",
    "archive/tasks/task-2 - Dropped.md": "---\nid: task-2\ntitle: Dropped\nstatus: To Do\n---\n",
    "drafts/draft-1 - Idea.md": "---\nid: DRAFT-1\ntitle: Idea\n---\n",
    "tasks/task-3 - Torn.md": "---\nid: task-3\n<<<<<<< HEAD\ntitle: A\n=======\ntitle: B\n>>>>>>> x\n---\n",
}
