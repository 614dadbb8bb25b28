package agents

var (
	toolFailure  = Event{Name: "PostToolUseFailure", Moment: AfterTool, Failure: true}
	subAgentStop = Event{Name: "SubagentStop", Moment: EndOfTurn}
)

func usualEventsAnd(more ...Event) []Event {
	return append([]Event{
		{Name: "UserPromptSubmit", Moment: Prompt}, {Name: "PreToolUse", Moment: BeforeTool},
		{Name: "PostToolUse", Moment: AfterTool}, {Name: "Stop", Moment: EndOfTurn},
	}, more...)
}

// All are the agents that ckpt knows.
var All = []Agent{
	{
		Name: "claude", Title: "Claude Code", Programs: []string{"claude"},
		Folder:      Folder{Default: ".claude", Variable: "CLAUDE_CONFIG_DIR"},
		ProjectFile: ".claude/settings.local.json", UserFile: "settings.json", Timeout: 30, OwnSkills: true, StrictJSON: true,
		Permissions: []Setting{
			{".claude/settings.json", []string{"permissions", "sandbox"}},
			{".claude/settings.local.json", []string{"permissions", "sandbox"}},
		},
		Events: usualEventsAnd(toolFailure, subAgentStop),
		Readers: `Read Grep Glob LSP WebFetch WebSearch ToolSearch ListMcpResourcesTool ReadMcpResourceTool AskUserQuestion EnterPlanMode ExitPlanMode
			Agent Task ListAgents SendMessage ReportFindings TodoWrite TaskCreate TaskGet TaskList TaskUpdate TaskOutput TaskStop CronList ScheduleWakeup`,
		Editors: []string{"Edit", "MultiEdit", "Write", "NotebookEdit"}, Shells: []string{"Bash", "PowerShell"}, Monitors: []string{"Monitor"},
		SerialEdits: true, RootVariable: "CLAUDE_PROJECT_DIR", Stop: AskInEventOutput,
		ProjectLimits: "in a worktree",
	},
	{
		Name: "gemini", Title: "Gemini CLI", Programs: []string{"gemini"},
		Folder:      Folder{Default: ".gemini", Variable: "GEMINI_CLI_HOME", Below: ".gemini"},
		ProjectFile: ".gemini/settings.json", UserFile: "settings.json", Timeout: 30_000,
		Permissions: []Setting{{".gemini/settings.json", []string{"tools", "security", "mcp"}}},
		Events: []Event{
			{Name: "BeforeAgent", Moment: Prompt}, {Name: "BeforeTool", Moment: BeforeTool},
			{Name: "AfterTool", Moment: AfterTool}, {Name: "AfterAgent", Moment: EndOfTurn},
		},
		Readers: `read_file read_many_files list_directory grep_search glob web_fetch google_web_search ask_user enter_plan_mode exit_plan_mode
			invoke_agent activate_skill write_todos update_topic list_background_processes read_background_output`,
		Editors: []string{"write_file", "replace"}, Shells: []string{"run_shell_command"},
		RootVariable: "GEMINI_PROJECT_DIR", Stop: DenyByDecision,
		Windows:       Windows{Hooks: PowerShell, Tools: PowerShell},
		ProjectLimits: "in a subfolder, or in a folder that is not trusted",
	},
	{
		Name: "codex", Title: "Codex CLI", Programs: []string{"codex"},
		Folder:      Folder{Default: ".codex", Variable: "CODEX_HOME"},
		ProjectFile: ".codex/hooks.json", UserFile: "hooks.json", Timeout: 30,
		Permissions: []Setting{{File: ".codex/config.toml"}, {File: ".codex/rules/default.rules"}},
		Events:      usualEventsAnd(subAgentStop),
		Readers: `view_image web_search tool_search update_plan request_user_input list_mcp_resources list_mcp_resource_templates read_mcp_resource
			spawn_agent send_input wait_agent close_agent resume_agent list_agent_models`,
		Editors: []string{"apply_patch"}, Shells: []string{"Bash"},
		SerialEdits:   true,
		Trust:         "Codex skips the hooks until you trust them in /hooks",
		Windows:       Windows{Hooks: PowerShell, Tools: PowerShell, Field: "commandWindows"},
		ProjectLimits: "in a worktree, or in a folder that is not trusted",
	},
	{
		Name: "qwen", Title: "Qwen Code", Programs: []string{"qwen"},
		Folder:      Folder{Default: ".qwen", Variable: "QWEN_HOME"},
		ProjectFile: ".qwen/settings.json", UserFile: "settings.json", Timeout: 30,
		Permissions: []Setting{{".qwen/settings.json", []string{"permissions", "tools", "security"}}},
		Events:      usualEventsAnd(toolFailure, subAgentStop),
		Readers: `read_file list_directory grep_search glob lsp web_fetch web_search tool_search read_mcp_resource ask_user_question exit_plan_mode
			agent list_agents skill todo_write get_goal update_goal`,
		Editors: []string{"write_file", "edit", "notebook_edit"}, Shells: []string{"run_shell_command"}, Monitors: []string{"monitor"},
		EmptyPrompts: true, RootVariable: "QWEN_PROJECT_DIR", Stop: AskInEventOutput,
		Windows:       Windows{Hooks: PowerShell, Tools: AnyShell, Field: "shell"},
		ProjectLimits: "in a subfolder, or in a folder that is not trusted",
	},
	{
		Name: "copilot", Title: "Copilot CLI", Programs: []string{"copilot"},
		Folder:      Folder{Default: ".copilot", Variable: "COPILOT_HOME"},
		ProjectFile: ".github/hooks/ckpt.json", UserFile: "hooks/ckpt.json", Layout: FlatBash, Timeout: 30,
		Permissions: []Setting{{File: ".copilot/permissions-config.json"}},
		Events:      usualEventsAnd(toolFailure),
		Readers: `Read Grep Glob WebFetch WebSearch AskUserQuestion Agent TodoWrite skill sql session_store_sql report_intent
			list_bash read_agent list_agents write_agent fetch_copilot_cli_documentation`,
		Editors: []string{"Edit", "Write", "apply_patch"}, Shells: []string{"Bash", "powershell"},
		RootVariable: "COPILOT_PROJECT_DIR", Borrows: []string{"claude"}, Context: AtTop, Stop: AskAtTop,
		Windows:       Windows{Hooks: PowerShell, Tools: PowerShell, Field: "powershell"},
		ProjectLimits: "in a folder that is not trusted",
	},
	{
		Name: "opencode", Title: "opencode", Programs: []string{"opencode", "opencode2"},
		Folder:      Folder{Default: ".config/opencode", Variable: "XDG_CONFIG_HOME", Below: "opencode"},
		ProjectFile: ".opencode/plugins/ckpt.js", UserFile: "plugins/ckpt.js", Layout: Plugin,
		Permissions: []Setting{{"opencode.json", []string{"permission", "tools"}}, {"opencode.jsonc", []string{"permission", "tools"}}},
		Events:      usualEventsAnd(toolFailure),
		Readers:     "read list grep glob lsp webfetch websearch codesearch question task subagent skill todoread todowrite",
		Editors:     []string{"edit", "multiedit", "write", "patch", "apply_patch"}, Shells: []string{"bash", "shell"},
		Context: AtTop, Stop: DenyByDecision,
		Windows:       Windows{Hooks: PowerShell, Tools: AnyShell},
		ProjectLimits: "in a worktree",
	},
	{
		Name: "pi", Title: "pi", Programs: []string{"pi"},
		Folder:      Folder{Default: ".pi/agent", Variable: "PI_CODING_AGENT_DIR"},
		ProjectFile: ".pi/extensions/ckpt.js", UserFile: "extensions/ckpt.js", Layout: Plugin,
		Events:  usualEventsAnd(toolFailure),
		Readers: "read grep find ls", Editors: []string{"edit", "write"}, Shells: []string{"bash"},
		Context: AtTop, Stop: DenyByDecision,
		Windows:       Windows{Hooks: PowerShell},
		ProjectLimits: "in a subfolder or a worktree",
	},
	{
		Name: "droid", Title: "Droid", Programs: []string{"droid"},
		Folder:      Folder{Default: ".factory", Variable: "FACTORY_HOME_OVERRIDE", Below: ".factory"},
		ProjectFile: ".factory/hooks.json", UserFile: "hooks.json", Layout: Bare, Timeout: 30,
		Permissions: []Setting{{".factory/settings.json", []string{"commandAllowlist", "commandDenylist"}}},
		Events:      usualEventsAnd(),
		Readers:     "Read LS Grep Glob FetchUrl WebSearch ToolSearch AskUser ExitSpecMode TaskOutput TaskStop Skill TodoWrite",
		Editors:     []string{"Create", "Edit", "ApplyPatch"}, Shells: []string{"Execute"},
		RootVariable: "FACTORY_PROJECT_DIR", Orphans: true, Delegator: "Task",
		Windows:       Windows{Hooks: AnyShell, Tools: AnyShell},
		ProjectLimits: "in a worktree",
	},
	{
		Name: "cursor", Title: "Cursor", Programs: []string{"cursor", "cursor-agent"},
		Folder:      Folder{Default: ".cursor"},
		ProjectFile: ".cursor/hooks.json", UserFile: "hooks.json", Layout: Flat, Timeout: 30,
		Permissions: []Setting{{".cursor/cli.json", []string{"permissions"}}, {".cursor/cli-config.json", []string{"permissions"}}},
		Events: []Event{
			{Name: "beforeSubmitPrompt", Moment: Prompt}, {Name: "preToolUse", Moment: BeforeTool}, {Name: "postToolUse", Moment: AfterTool},
			{Name: "postToolUseFailure", Moment: AfterTool, Failure: true}, {Name: "stop", Moment: EndOfTurn},
		},
		Readers: "Read Grep Glob List ReadLints SemanticSearch WebFetch WebSearch AskQuestion Task TodoWrite",
		Editors: []string{"Write", "Edit", "StrReplace", "Delete"}, Shells: []string{"Shell"},
		RootVariable: "CURSOR_PROJECT_DIR", Borrows: []string{"claude"}, Orphans: true, Context: AtTopInSnakeCase, Stop: DenyByPermission,
		Windows:       Windows{Hooks: PowerShell, Tools: AnyShell},
		ProjectLimits: "in a folder that is not trusted", Untried: true,
	},
	{
		Name: "vscode", Title: "VS Code", Programs: []string{"code", "code-insiders"},
		Folder:      Folder{Default: ".copilot"},
		ProjectFile: ".github/hooks/ckpt.json", UserFile: "hooks/ckpt.json", Layout: FlatBash, Timeout: 30, InstalledAs: "copilot",
		Permissions: []Setting{{".vscode/settings.json", []string{"chat.tools.terminal.autoApprove", "chat.tools.global.autoApprove"}}},
		Events:      usualEventsAnd(toolFailure),
		Readers: `read_file list_dir file_search grep_search semantic_search list_code_usages get_errors get_changed_files get_terminal_output
			fetch_webpage github_repo runSubagent manage_todo_list vscode_askQuestions`,
		Editors: []string{"create_file", "replace_string_in_file", "multi_replace_string_in_file", "insert_edit_into_file", "edit_notebook_file", "apply_patch"},
		Shells:  []string{"run_in_terminal"},
		Borrows: []string{"copilot", "claude"}, Variable: "VSCODE_CWD", Stop: AskInEventOutput,
		Windows:       Windows{Hooks: PowerShell, Tools: AnyShell, Field: "powershell"},
		ProjectLimits: "in a folder that is not trusted", Untried: true,
	},
}
