/** The server's limits, in characters, so that a field can say so before it is sent. */
export const MAX_LENGTH = { name: 200, instructions: 20_000, memory: 1000, description: 2000 };
