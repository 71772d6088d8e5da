// Labels may be corrected in another tab. Elements with hx-trigger="page-visible from:body" refresh on return.
document.addEventListener("visibilitychange", () => document.hidden || htmx.trigger(document.body, "page-visible"));
