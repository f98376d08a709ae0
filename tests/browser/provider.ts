// A real OpenID Connect provider on loopback. An account is in the groups that its name lists, parted by dots.
import { once } from "node:events";
import { createServer, type IncomingMessage, type Server, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import Provider from "oidc-provider";

export const client = { client_id: "decant", client_secret: "the client's secret" };

const FORM = `<!doctype html><link rel="icon" href="data:,"><form><input name="account" aria-label="Account">
<button>Continue</button></form>`;

/** Its own pages load fonts from the internet, so it gets a plain form instead. */
async function interact(provider: Provider, request: IncomingMessage, response: ServerResponse): Promise<void> {
  const accountId = new URL(request.url ?? "", provider.issuer).searchParams.get("account");
  if (!accountId) {
    response.setHeader("content-type", "text/html").end(FORM);
    return;
  }
  const grant = new provider.Grant({ accountId, clientId: client.client_id });
  grant.addOIDCScope("openid profile groups");
  await provider.interactionFinished(request, response, {
    login: { accountId },
    consent: { grantId: await grant.save() },
  });
}

export async function startProvider(callback: string): Promise<{ issuer: string; server: Server }> {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  // Another host name makes it another site than the console, as a real provider is.
  const issuer = `http://localhost:${(server.address() as AddressInfo).port}`;
  const provider = new Provider(issuer, {
    clients: [{ ...client, redirect_uris: [callback] }],
    claims: { profile: ["preferred_username"], groups: ["groups"] },
    features: { devInteractions: { enabled: false } },
    pkce: { required: () => true },
    findAccount: (_, id) => ({
      accountId: id,
      claims: () => ({ sub: id, preferred_username: id, groups: id.split(".") }),
    }),
  });
  const answer = provider.callback();
  server.on("request", (request, response) =>
    request.url?.startsWith("/interaction/") ? interact(provider, request, response) : answer(request, response),
  );
  return { issuer, server };
}
