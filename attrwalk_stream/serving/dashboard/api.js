import { queryOf } from "./dom.js";

export class Refusal extends Error {
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

export async function get(name, parameters = {}) {
  // An address with a user and password in it cannot be fetched, so they are left behind.
  const response = await fetch(`${location.origin}${location.pathname}v1/${name}${queryOf(parameters)}`);
  if (!response.ok)
    throw new Refusal((await response.json().catch(() => ({}))).detail ?? response.statusText, response.status);
  return response.json();
}
