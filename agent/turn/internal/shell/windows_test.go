package shell

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ckpt/ckpt/internal/platform/slash"
	"github.com/ckpt/ckpt/internal/testkit"
)

func newWindowsProject(t *testing.T) testkit.Dir {
	dir := newProject(t)
	dir.Write("my docs/it's", "")
	dir.Write("home/.config/keys", "")
	return dir
}

func destroyedBy(dir testkit.Dir, read func(string, string, func(string) string, Disk) Effects, command string) (paths []string) {
	variables := map[string]string{"HOME": dir.At("home"), "USERPROFILE": dir.At("home"), "SET": "src"}
	effects := read(strings.ReplaceAll(command, "DIR", slash.Native(dir.Path)), dir.Path, func(name string) string { return variables[name] }, realDisk{})
	for _, path := range effects.Destroys {
		paths = append(paths, strings.TrimPrefix(path, dir.Path+"/"))
	}
	return paths
}

// inPowerShell has commands, and all that they destroy. The real PowerShell is held to them.
var inPowerShell = map[string][]string{
	`Remove-Item a, b`: {"a", "b"},
	`Push-Location src; ri main.go; Pop-Location; ri '[ax].log'`:                                          {"src/main.go", "x.log"},
	`remove-item -Recurse -Force -Path .\src -ErrorAction SilentlyContinue 2>$null`:                       {"src"},
	`Remove-Item -LiteralPath:'my docs/it''s'`:                                                            {"my docs/it's"},
	`ri "DIR\my docs" -r # b`:                                                                             {"my docs"},
	`if (Test-Path tpl) { del -Recurse tpl } else { echo 'del a; del b' }`:                                {"tpl"},
	"Set-Location src; erase `\n deep -Recurse":                                                           {"src/deep"},
	`Remove-Item *.log, ${env:SET}\*\z`:                                                                   {"src/deep/z", "x.log", "y.log"},
	`Remove-Item -Recurse -Force "$env:USERPROFILE\.config"`:                                              {"home/.config"},
	`Remove-Item -Recurse -Force ~\.config; Remove-Item $pwd/a`:                                           {"a", "home/.config"},
	`Remove-Item -Path @('a', "b"); $null = Remove-Item -Recurse ('tpl')`:                                 {"a", "b", "tpl"},
	`'a', 'b' | Remove-Item; Get-Item tpl | ri -Recurse`:                                                  {"a", "b", "tpl"},
	`Get-ChildItem 'my docs' -Force | Remove-Item; gci *.log | del`:                                       {"my docs/it's", "x.log", "y.log"},
	`Get-ChildItem -Filter *.none | Remove-Item; gci src *.none | ri; gci | ? Name -eq none | ri`:         nil,
	`$p = "tpl"; $Q='a'; Remove-Item -Recurse $P, ${q}; ri -Lit:b`:                                        {"a", "b", "tpl"},
	`Remove-Item -Recurse -Force "${HOME}/.config"; ri -r "$($env:SET)"`:                                  {"home/.config", "src"},
	`$env:SET = 'tpl'; ri -r $env:SET; $p = 'a'; [string]$p = 'b'; ri $p`:                                 {"b", "tpl"},
	`$p = 'a'; foreach ($p in @()) { ri $p }`:                                                             nil,
	"'a',\n  'b' |\n  Remove-Item; ri x.log,\r\n y.log":                                                   {"a", "b", "x.log", "y.log"},
	`$p = 'a'; $p | ri; $q = 'b'; ri @($q); $r=@('x.log','y.log'); ri $r`:                                 {"a", "b", "x.log", "y.log"},
	`$all = 'a', 'b'; foreach ($p in $all) { ri "$p" }; foreach ($p in @('tpl')) { ri -r $p }`:            {"a", "b", "tpl"},
	`foreach ($d in 'src') { foreach ($f in 'main.go', 'deep') { ri -r "$pwd/$d/$f" } }; 'a', ('b') | ri`: {"a", "b", "src/deep", "src/main.go"},
	`gci 'my docs' -Recurse -File | ri`:                                                                   {"my docs/it's"},
	"<# it's\nri a #> ri b\n$text = @'\nit's\nri x.log\n'@\nri y.log":                                     {"b", "y.log"},
	`Remove-Item -Recurse src -WhatIf; Get-Content a > $null`:                                             nil,
}

func TestPowerShellsRemovalsAreNamed(t *testing.T) {
	t.Parallel()
	for command, want := range inPowerShell {
		assert.Equal(t, want, destroyedBy(newWindowsProject(t), ReadWindows, command), command)
	}
}

func TestTheRealPowerShellRemovesJustWhatIsNamed(t *testing.T) {
	t.Parallel()
	pwsh := testkit.Need(t, "pwsh")
	for command, want := range inPowerShell {
		dir := newWindowsProject(t)
		before := dir.Tree()
		cmd := exec.CommandContext(t.Context(), pwsh, "-NoProfile", "-NonInteractive", "-Command", strings.ReplaceAll(command, "DIR", dir.Path))
		cmd.Dir = dir.Path
		cmd.Env = append(testkit.PowerShellVariables(t), "HOME="+dir.At("home"), "USERPROFILE="+dir.At("home"), "SET=src")
		out, err := cmd.CombinedOutput()
		require.NoError(t, err, "%s: %s", command, out)
		var gone []string
		for path := range before {
			if !dir.Exists(path) && dir.Exists(slash.Dir(path)) {
				gone = append(gone, path)
			}
		}
		assert.ElementsMatch(t, want, gone, command)
	}
}

func TestWhatAFilterSelectsFromIsSavedWholeAndStopsNothing(t *testing.T) {
	t.Parallel()
	dir := newWindowsProject(t)
	for command, want := range map[string]string{
		`Remove-Item s* -Recurse -Include *.go`:     "src",
		`ri src -r -Exclude:$(Get-Date)`:            "src",
		`gci src '*.go' | ri`:                       "src",
		`gci src\*.go -Recurse | ri`:                "src",
		`gci src -Depth 1 -Filter:*.go | ri`:        "src",
		`gci ~ -Directory | ri -Recurse`:            "home",
		`Get-Item tpl/s* -Include *c | ri -Recurse`: "tpl/src",
	} {
		effects := ReadWindows(command, dir.Path, func(string) string { return dir.At("home") }, realDisk{})
		assert.Contains(t, effects.Reaches, dir.At(want), command)
		assert.Empty(t, effects.Destroys, command)
	}
}

func TestABlockOfPowerShellMayOrMayNotRun(t *testing.T) {
	dir := newProject(t)
	require.Equal(t, []string{"a", "b"}, destroyedBy(dir, ReadWindows, `$p = 'a'; if (Test-Path none) { $p = 'b' }; ri $p`))
	require.Equal(t, []string{"a", "tpl/a"}, destroyedBy(dir, ReadWindows, `if (Test-Path none) { cd tpl }; ri a`))
	for command, want := range map[string][]string{
		"if (x) { cd tpl }\nelseif (y) { cd src } else { exit 1 }; ri a": {"src/a", "tpl/a"},
		`try { cd tpl } catch { cd src }; ri a`:                          {"tpl/a"},
		`}; if (x) { throw 'no' } else { cd tpl }; ri a`:                 {"tpl/a"},
	} {
		require.Equal(t, want, destroyedBy(dir, ReadWindows, command), command)
	}
}

func TestCmdsRemovalsAreNamed(t *testing.T) {
	t.Parallel()
	dir := newWindowsProject(t)
	for command, want := range map[string][]string{
		`rd /s /q src & del /f/q a b`:                        {"a", "b", "src"},
		`$p = 'tpl'; bash -c "rm -r $p"`:                     {"tpl"},
		`gci $unknown -Recurse | ri`:                         nil,
		`cmd /c rd/s/q tpl`:                                  {"tpl"},
		`bash -c 'rm -r src'; rm -rf $SET/../tpl`:            {"src", "tpl"},
		`del \\?\nothing\a`:                                  nil,
		`del /s /q Z x.*`:                                    {"src/deep/z", "x.log"},
		`cd src & cd.. & cmd /c"rd /s /q tpl"`:               {"tpl"},
		`$p = 'a'; $p = Get-Date; del $p; $p += 'b'; del $p`: nil,
		`rmdir tpl`:                      nil,
		`cd /d "DIR\my docs" && del *.*`: {"my docs/it's"},
		`if exist "%USERPROFILE%\.config" @RD /S "%USERPROFILE%\.config" >nul 2>&1`: {"home/.config"},
		`cmd.exe /c "rmdir /s /q tpl"; del a`:                                       {"a", "tpl"},
		`powershell -ExecutionPolicy Bypass -Command "Remove-Item b"`:               {"b"},
		`del $path, "$(pwd)\a"; for %f in (*) do del %f`:                            nil,
		`pushd src; popd; popd; del main.go`:                                        nil,
		`$a = 'x', 'y';` + strings.Repeat(`$a = "$a$a";`, 50) + "del b":             {"b"},
		strings.Repeat("cmd /c ", 100) + "del a":                                    nil,
	} {
		assert.Equal(t, want, destroyedBy(dir, ReadWindows, command), command)
	}
	root, _ := slash.CutRoot(dir.Path)
	assert.Equal(t, []string{root}, destroyedBy(dir, ReadWindows, `rd /s /q \`))
}

func TestAnyTextOfThoseShellsMayWriteAnything(t *testing.T) {
	t.Parallel()
	dir := newWindowsProject(t)
	for _, command := range []string{"ls", "cat a", "Remove-Item a", "'", ""} {
		assert.True(t, ReadWindows(command, dir.Path, func(string) string { return "" }, realDisk{}).Anything, command)
	}
}

func TestThoseShellsAreFollowedFromAPOSIXShell(t *testing.T) {
	t.Parallel()
	dir := newWindowsProject(t)
	for command, want := range map[string][]string{
		`rm.exe -r tpl`:                                             {"tpl"},
		`cmd //c rd /s /q 'DIR/my docs'`:                            {"my docs"},
		`cmd.exe //c 'rmdir /s /q "my docs"'`:                       {"my docs"},
		`cd src && powershell.exe -NoProfile -c 'ri -Recurse deep'`: {"src/deep"},
	} {
		assert.Equal(t, want, destroyedBy(dir, Read, command), command)
	}
}

func TestGitBashsPathsLeadToTheirDrives(t *testing.T) {
	if !testkit.OnWindows {
		t.Skip("only Windows has drives")
	}
	dir := newWindowsProject(t)
	inBash := "/" + strings.ToLower(dir.Path[:1]) + dir.Path[len("C:"):]
	for command, want := range map[string][]string{
		"rm -rf " + inBash + "/src":              {"src"},
		"rm " + inBash + "/*.log":                {"x.log", "y.log"},
		"cd " + inBash + "/src && rm -r ../tpl":  {"tpl"},
		`rm -r 'DIR\src\deep' ~/.config/* *.log`: {"home/.config/keys", "src/deep", "x.log", "y.log"},
		"rm -r /usr/share":                       nil,
	} {
		assert.Equal(t, want, destroyedBy(dir, Read, command), command)
	}
}
