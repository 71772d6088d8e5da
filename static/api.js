// The API reference: Swagger UI, following the preferred colour scheme.
{
  const darkModeQuery = matchMedia("(prefers-color-scheme: dark)");
  const applyColorScheme = () => document.documentElement.classList.toggle("dark-mode", darkModeQuery.matches);
  darkModeQuery.addEventListener("change", applyColorScheme);
  applyColorScheme();

  const domNode = document.getElementById("reference");
  SwaggerUIBundle({ domNode, url: domNode.dataset.url, defaultModelsExpandDepth: -1, validatorUrl: null });
}
