const root = document.getElementById("api-browser");

// Swagger UI takes its dark theme from a class, where the other pages follow the system.
const dark = matchMedia("(prefers-color-scheme: dark)");
const followSystem = () => document.documentElement.classList.toggle("dark-mode", dark.matches);
dark.addEventListener("change", followSystem);
followSystem();

SwaggerUIBundle({
  domNode: root,
  url: root.dataset.schema,
  defaultModelsExpandDepth: -1,
  syntaxHighlight: false,
  validatorUrl: null,
  requestInterceptor(request) {
    if ((request.method ?? "GET") !== "GET") request.headers["X-CSRFToken"] = root.dataset.csrf;
    return request;
  },
});
