// The API's interactive documentation.

const spec = await (await fetch("openapi.json")).json();
SwaggerUIBundle({
  dom_id: "#docs",
  // Only the browser knows the prefix that a proxy serves the API under.
  spec: { ...spec, servers: [{ url: new URL(".", location).href.slice(0, -1) }] },
  validatorUrl: null,
  tryItOutEnabled: true,
  defaultModelsExpandDepth: 0,
});
