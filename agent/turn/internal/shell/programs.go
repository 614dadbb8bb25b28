package shell

import (
	"slices"
	"strings"

	"github.com/ckpt/ckpt/internal/platform/slash"
)

// onlyRead are the programs that write no file, whatever flags they are given.
var onlyRead = strings.Fields(`: [ basename cat cmp comm cut df diff dirname du echo egrep exit false fgrep grep head id jq ls md5sum nl od
	printenv printf ps pwd readlink realpath rev seq sha1sum sha256sum sleep stat tac tail test tr true type uname wait wc which whoami`)

// program is one row of the table.
type program struct {
	// flags are all the flags that the row knows, separated by spaces. One that takes a value ends in "=". Short ones may be joined.
	flags string
	// isLenient says that no other flag takes a value, so that the operands can be told in spite of one.
	isLenient bool
	// wraps says that the flags end at the first operand, since the rest is another command.
	wraps bool
	// effects notes what the program does, given its flags and operands.
	effects func(c *invocation)
}

// programs is set in init, since some of its rows run other programs.
var programs map[string]program

func init() {
	const (
		common  = "-v --verbose "
		forcing = common + "-f --force "
		placing = forcing + "-n --no-clobber -i -t= --target-directory= -T --no-target-directory "
	)
	programs = map[string]program{
		"cd":     {flags: "-L -P", effects: (*invocation).changeFolder},
		"pushd":  {effects: (*invocation).pushFolder},
		"popd":   {effects: (*invocation).popFolder},
		"trap":   {wraps: true, effects: (*invocation).trap},
		"set":    {effects: (*invocation).setOptions},
		"source": {wraps: true, effects: (*invocation).source},
		".":      {wraps: true, effects: (*invocation).source},
		"eval":   {wraps: true, effects: (*invocation).eval},

		"read":      {flags: "-r -s -e -a= -d= -n= -N= -p= -t= -u=", isLenient: true, effects: (*invocation).read},
		"mapfile":   {flags: "-t -d= -n=", isLenient: true, effects: (*invocation).read},
		"readarray": {flags: "-t -d= -n=", isLenient: true, effects: (*invocation).read},
		"getopts":   {wraps: true, effects: (*invocation).read},
		"unset":     {flags: "-v -f", isLenient: true, effects: (*invocation).unset},
		"shift":     {effects: (*invocation).shift},

		"date": {flags: "-u -R -I -d= --utc --date= --iso-8601", effects: nothing},
		"rg": {effects: nothing, flags: `-n -N -i -s -S -l -c -o -v -w -x -F -U -H -I -L -u -q -P -e= -g= -t= -T= -m= -A= -B= -C= -M=
			--files --hidden --no-ignore --no-heading --line-number --count --json --files-with-matches --glob= --type= --color= --max-count=`},
		"sort": {flags: "-n -r -u -h -f -V -s -z -b -k= -t= -o= --output=", effects: func(c *invocation) { c.write(c.values("-o", "--output")...) }},
		"uniq": {flags: "-c -d -u -i", effects: func(c *invocation) { c.write(c.operands[min(1, len(c.operands)):]...) }},

		"tee":      {flags: "-a --append", effects: overwriteOperands},
		"touch":    {flags: "-a -c -m -d= -t= -r=", effects: writeOperands},
		"truncate": {flags: "-c -s= --size=", effects: (*invocation).truncate},
		"shred":    {flags: forcing + "-u -z -n= --remove", effects: (*invocation).shred},
		"dd":       {effects: (*invocation).dd},
		"chmod":    {flags: common + "-R --recursive", effects: (*invocation).changeAttributes},
		"chown":    {flags: common + "-R --recursive", effects: (*invocation).changeAttributes},
		"chgrp":    {flags: common + "-R --recursive", effects: (*invocation).changeAttributes},
		"mkdir":    {flags: common + "-p --parents -m=", effects: (*invocation).makeFolders},
		"rm":       {flags: forcing + "-r -R -d -i -I -P --recursive --no-preserve-root --preserve-root --one-file-system", isLenient: true, effects: (*invocation).rm},
		"rmdir":    {flags: common, effects: (*invocation).removeFolders},
		"unlink":   {effects: (*invocation).rm},
		"install":  {flags: common + "-c -d -D -p -s -m= -o= -g= --mode=", effects: (*invocation).install},
		"rsync": {isLenient: true, effects: (*invocation).rsync, flags: `-e= -f= -B= -M= -T= --rsh= --filter= --exclude= --include= --exclude-from= --include-from=
			--files-from= --chmod= --chown= --bwlimit= --timeout= --port= --max-size= --min-size= --log-file= --link-dest= --backup-dir= --rsync-path=`},
		"cp":   {flags: placing + "-r -R -a -p -u -L -P --recursive --archive", isLenient: true, effects: (*invocation).copy},
		"mv":   {flags: placing, isLenient: true, effects: (*invocation).move},
		"ln":   {flags: forcing + "-s -n", effects: (*invocation).link},
		"sed":  {effects: (*invocation).sed},
		"find": {effects: (*invocation).find},

		"sudo":    {flags: "-n -E -H -u=", wraps: true, effects: runOperands},
		"command": {wraps: true, effects: runOperands},
		"exec":    {wraps: true, effects: runOperands},
		"nohup":   {wraps: true, effects: runOperands},
		"nice":    {flags: "-n=", wraps: true, effects: runOperands},
		"timeout": {flags: "-k= -s=", wraps: true, effects: func(c *invocation) { c.run(c.operands[min(1, len(c.operands)):], c.in.fork()) }},
		"env":     {wraps: true, effects: (*invocation).env},
		"xargs":   {flags: "-0 -r -n= -P= -d= -I=", wraps: true, effects: (*invocation).xargs},
		"sh":      {flags: "-c -e -u -x -o=", wraps: true, effects: (*invocation).shell},
		"bash":    {flags: "-c -e -u -x -l -o=", wraps: true, effects: (*invocation).shell},
		"dash":    {flags: "-c -e -u -x -o=", wraps: true, effects: (*invocation).otherShell},
		"zsh":     {flags: "-c -e -u -x -l -o=", wraps: true, effects: (*invocation).otherShell},

		"perl":   {flags: "-e= -E= -I= -M=", isLenient: true, effects: (*invocation).perl},
		"curl":   {flags: "-o= --output= -H= -d= -X= -u= -A= -w= -F=", isLenient: true, effects: download("-o", "--output")},
		"wget":   {flags: "-O= --output-document=", isLenient: true, effects: download("-O", "--output-document")},
		"gzip":   {isLenient: true, effects: compress(".gz", false)},
		"gunzip": {isLenient: true, effects: compress(".gz", true)},
		"bzip2":  {isLenient: true, effects: compress(".bz2", false)},
		"xz":     {flags: "-T=", isLenient: true, effects: compress(".xz", false)},

		"git":  {flags: "-C= -c= -P --no-pager --git-dir= --work-tree=", wraps: true, effects: (*invocation).git},
		"ckpt": {flags: "--store= --dir=", wraps: true, effects: (*invocation).ckpt},
	}
}

// readsOwnFlags are the programs whose rows get all words as operands.
var readsOwnFlags = []string{"sed", "find", "set"}

// invocation is one run of a program.
type invocation struct {
	*reader
	in       *scope
	given    map[string][]string // the values of each flag
	operands []string
}

// run reads one program's run, given its name and its words.
func (r *reader) run(words []string, in *scope) {
	if len(words) == 0 {
		return
	}
	r.steps++
	if r.steps > maxSteps {
		r.Anything = true
		return
	}
	name := programName(words[0])
	c := &invocation{reader: r, in: in, given: make(map[string][]string), operands: words[1:]}
	row, inTable := programs[name]
	switch function := r.function(words[0]); {
	case function != nil:
		r.callFunction(function, words[1:], in)
	case name == "break", name == "continue", name == "return":
		r.jump(name, in)
	case name == "printf" && len(words) > 2 && words[1] == "-v":
		in.forget(words[2])
	case name == "exit":
		in.isOver = true
	case slices.Contains(onlyRead, name):
	case inTable && (slices.Contains(readsOwnFlags, name) || c.readFlags(row)):
		row.effects(c)
	case slices.Contains(windowsShells, windowsName(name)):
		c.runWindowsShell()
	default:
		r.Anything = true
		c.namePackageFiles(name, words[1:])
		c.nameFormattedFiles(words)
		if slices.Contains([]string{"cd", "pushd", "popd", "source", ".", "eval", unknown}, name) {
			in.forgetAll()
		}
	}
}

// programName takes the folder off a system's program. A project's own ./rm is no rm. ckpt is run by any path.
func programName(word string) string {
	folder, name := slash.Split(word)
	if folder == "/bin/" || folder == "/usr/bin/" || windowsName(name) == "ckpt" || folder == "" && name == "rm.exe" {
		return strings.TrimSuffix(name, ".exe")
	}
	return word
}

// readFlags takes the flags out of the operands. It reports false for a flag that the row does not know.
func (c *invocation) readFlags(row program) bool {
	words := c.operands
	c.operands = nil
	for len(words) > 0 {
		word := words[0]
		switch {
		case word == "--":
			c.operands = append(c.operands, words[1:]...)
			c.given["--"] = nil
			return true
		case strings.HasPrefix(word, "-") && word != "-":
			var isKnown bool
			words, isKnown = c.readFlag(row, word, words[1:])
			if !isKnown {
				return false
			}
		case row.wraps:
			c.operands = words
			return true
		default:
			c.Anything = c.Anything || word == unknown // it may be a flag
			c.operands = append(c.operands, word)
			words = words[1:]
		}
	}
	return true
}

// readFlag reads one word that starts with a dash, and its value if that is the next word. It returns the words after them.
func (c *invocation) readFlag(row program, word string, rest []string) ([]string, bool) {
	known := strings.Fields(row.flags)
	name, value, hasValue := strings.Cut(word, "=")
	if !strings.HasPrefix(word, "--") {
		name, value, hasValue = word[:2], word[2:], len(word) > 2
	}
	switch {
	case slices.Contains(known, name+"=") && hasValue:
		c.given[name] = append(c.given[name], value)
		return rest, true
	case slices.Contains(known, name+"=") && len(rest) > 0:
		c.given[name] = append(c.given[name], rest[0])
		return rest[1:], true
	case !slices.Contains(known, name) && row.isLenient:
		c.Anything = true
	case !slices.Contains(known, name):
		return nil, false
	}
	c.given[name] = nil
	if hasValue && len(name) == 2 {
		return c.readFlag(row, "-"+value, rest)
	}
	return rest, true
}

func (c *invocation) has(flags ...string) bool {
	return slices.ContainsFunc(flags, func(flag string) bool {
		_, given := c.given[flag]
		return given
	})
}

func (c *invocation) values(flags ...string) (all []string) {
	for _, flag := range flags {
		all = append(all, c.given[flag]...)
	}
	return all
}

func (c *invocation) write(paths ...string)     { c.noteAll(&c.Writes, paths) }
func (c *invocation) writeTree(paths ...string) { c.noteAll(&c.Trees, paths) }
func (c *invocation) remove(paths ...string)    { c.noteAll(&c.Removes, paths) }

func (c *invocation) noteAll(list *[]string, paths []string) {
	for _, path := range paths {
		c.note(list, path, c.in)
	}
}

func nothing(*invocation)         {}
func writeOperands(c *invocation) { c.write(c.operands...) }
func runOperands(c *invocation)   { c.run(c.operands, c.in.fork()) }
