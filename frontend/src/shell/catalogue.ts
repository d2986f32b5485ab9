export { SignOutDialog } from "../account/SignOutDialog";
export { CitationDialog } from "../files/CitationDialog";
export { ChooseBases } from "../knowledge/ChooseBases";
export {
  DeleteConversation,
  MoveConversation,
  RenameConversation,
} from "../library/ConversationDialogs";
export { ProjectDialog } from "../library/ProjectDialog";
export { SearchDialog } from "../library/SearchDialog";
export { MemoryDialog } from "../settings/MemoryDialog";
export { SamplingDialog } from "../settings/Sampling";
export { SettingsDialog } from "../settings/SettingsDialog";
export { ShareDialog } from "../sharing/ShareDialog";
export { DetailsDialog } from "../thread/DetailsDialog";
export { FeedbackDialog } from "../thread/FeedbackDialog";
export { AppealDialog, ReportDialog } from "../thread/ModeratorDialogs";
export { ShortcutsDialog } from "./ShortcutsDialog";
