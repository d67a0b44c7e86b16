// Takes a pass to a preview's host. Sent while the page loads, it leaves no entry in the tab's history.

document.querySelector("form").submit();
