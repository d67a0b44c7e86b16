// Takes a pass to a preview's host. It is sent while the page loads, when a browser usually leaves no entry in the history.

document.querySelector("form").submit();
