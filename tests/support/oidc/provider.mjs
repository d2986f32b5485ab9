// Serves oidc-provider on loopback until standard input closes, and prints its issuer.
// The arguments are how its one client authenticates, and that client's id and secret.
import { generateKeyPairSync } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";

import Provider from "oidc-provider";

const [method, clientId, clientSecret] = process.argv.slice(2);
const server = createServer().listen(0, "127.0.0.1");
await once(server, "listening");
const issuer = `http://127.0.0.1:${server.address().port}`;
const { privateKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });
const people = new Map();

const provider = new Provider(issuer, {
  clients: [
    {
      client_id: clientId,
      client_secret: clientSecret,
      token_endpoint_auth_method: method,
      redirect_uris: ["http://testserver/oidc/callback"],
    },
  ],
  clientAuthMethods: [method],
  pkce: { required: () => true },
  jwks: { keys: [privateKey.export({ format: "jwk" })] },
  ttl: { AccessToken: 60 }, // as in Keycloak's first realm
  claims: {
    email: ["email", "email_verified"],
    profile: ["preferred_username", "realm", "groups", "hasgroups", "address"],
  },
  conformIdTokenClaims: false,
  features: { devInteractions: { enabled: false } },
  findAccount: (_, accountId) => ({
    accountId,
    claims: (use) => people.get(accountId)[use],
  }),
});
const answer = provider.callback();

// In place of a sign-in page, the test posts the claims of whoever signs in and consents.
async function signIn(request, response) {
  const person = await json(request);
  if (!person) return provider.interactionFinished(request, response, { error: "access_denied" });
  const accountId = person.id_token.sub;
  people.set(accountId, person);
  const { params } = await provider.interactionDetails(request, response);
  const grant = new provider.Grant({ accountId, clientId });
  grant.addOIDCScope(params.scope);
  const result = { login: { accountId }, consent: { grantId: await grant.save() } };
  return provider.interactionFinished(request, response, result);
}

server.on("request", (request, response) =>
  (request.url.startsWith("/interaction/") ? signIn : answer)(request, response),
);
console.log(issuer);
process.stdin.resume().on("end", () => process.exit());
