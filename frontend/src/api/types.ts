import type { components } from "./schema";

type Schemas = components["schemas"];

export type ClientMessage = Schemas["ClientMessage"];
export type Compaction = Schemas["Compaction"];
export type Conversation = Schemas["Conversation"];
export type Feedback = Schemas["Feedback"];
export type Import = Schemas["Import"];
export type MadeFile = Schemas["MadeFile"];
export type Memory = Schemas["Memory"];
export type Message = Schemas["Message"];
export type Model = Schemas["Model"];
export type Moderation = Schemas["Moderation"];
export type Preferences = Schemas["Preferences"];
export type Project = Schemas["Project"];
export type ReplySettings = Schemas["ReplySettings"];
export type SearchHit = Schemas["SearchHit"];
export type ServerEvent = Schemas["ServerEvent"];
export type Session = Schemas["Session"];
export type Share = Schemas["Share"];
export type Step = Schemas["Step"];
export type Summary = Schemas["Summary"];
export type ToolCard = Schemas["ToolCard"];
export type Trace = Schemas["Trace"];
export type TwoStepSetup = Schemas["TwoStepSetup"];
export type VoiceEvent = Schemas["VoiceEvent"];
export type VoiceMessage = Schemas["VoiceMessage"];
export type Waiting = Schemas["Waiting"];
