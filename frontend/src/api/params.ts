/** The path parameter of each kind of thing, as the options of a request. */
export const ofBase = (base_id: string) => ({ params: { path: { base_id } } });
export const ofChat = (conversation_id: string) => ({ params: { path: { conversation_id } } });
export const ofFile = (file_id: string) => ({ params: { path: { file_id } } });
export const ofMessage = (message_id: string) => ({ params: { path: { message_id } } });
export const ofProject = (project_id: string) => ({ params: { path: { project_id } } });
