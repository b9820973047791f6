import "./copying.js";

// Reloading must not send the form again, which would make a second secret.
if (document.getElementById("shown-once")) history.replaceState(null, "", location.href);
