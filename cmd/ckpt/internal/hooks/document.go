package hooks

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tailscale/hujson"
)

const (
	bom    = "\ufeff"
	spaces = " \t\r\n"
)

// document is a settings file, held so that every byte which an edit does not
// mean to change comes out as it went in: order, comments, and line ends.
type document struct {
	root    hujson.Value
	bom     string
	newline string
	indent  string
	// isBare says that the events stand at the top, and not in "hooks".
	isBare bool
}

// events returns the object that has a list for each event, or nil.
func (d *document) events() *hujson.Value {
	if d.isBare {
		return &d.root
	}
	return member(&d.root, "hooks")
}

func parse(content []byte) (d *document, err error) {
	d = &document{newline: "\n", indent: "  "}
	if bytes.IndexByte(content, 0) >= 0 {
		return nil, errors.New("it seems to be in UTF-16, which the agent does not read; save it as UTF-8")
	}
	if rest, ok := bytes.CutPrefix(content, []byte(bom)); ok {
		d.bom = bom
		content = rest
	}
	if bytes.Contains(content, []byte("\r\n")) {
		d.newline = "\r\n"
	}
	if len(bytes.TrimSpace(content)) == 0 {
		content = []byte("{}" + d.newline)
	}
	d.root, err = hujson.Parse(content)
	if err != nil {
		return nil, errors.New(strings.TrimPrefix(err.Error(), "hujson: "))
	}
	top, ok := d.root.Value.(*hujson.Object)
	if !ok {
		return nil, errors.New("it is not an object")
	}
	if len(top.Members) > 0 {
		before := top.Members[0].Name.BeforeExtra
		if i := bytes.LastIndexByte(before, '\n'); i >= 0 && len(bytes.Trim(before[i:], spaces)) == 0 {
			d.indent = string(before[i+1:])
		}
	}
	return d, nil
}

func (d *document) bytes() []byte { return append([]byte(d.bom), d.root.Pack()...) }

// member returns an object's value for a name, or nil. Of two, the last counts.
func member(v *hujson.Value, name string) *hujson.Value {
	if v == nil {
		return nil
	}
	object, ok := v.Value.(*hujson.Object)
	if !ok {
		return nil
	}
	for i := range slices.Backward(object.Members) {
		if object.Members[i].Name.Value.(hujson.Literal).String() == name {
			return &object.Members[i].Value
		}
	}
	return nil
}

// item is a member of an object or an element of an array. The comments before
// it hang on first, and a trailing comma on last.
type item struct{ first, last *hujson.Value }

func items(v *hujson.Value) (all []item, closing *hujson.Extra) {
	if v == nil {
		return nil, nil
	}
	switch c := v.Value.(type) {
	case *hujson.Object:
		for i := range c.Members {
			all = append(all, item{&c.Members[i].Name, &c.Members[i].Value})
		}
		return all, &c.AfterExtra
	case *hujson.Array:
		for i := range c.Elements {
			all = append(all, item{&c.Elements[i], &c.Elements[i]})
		}
		return all, &c.AfterExtra
	}
	return nil, nil
}

// literalOf returns a value that is no object and no list, or nil.
func literalOf(v *hujson.Value) hujson.Literal {
	if v == nil {
		return nil
	}
	literal, _ := v.Value.(hujson.Literal)
	return literal
}

// ourHook is one hook that ckpt has installed. Its entry in the event's list is the hook itself, or the group around it.
type ourHook struct {
	*hujson.Value
	entry          *hujson.Value
	event, command string
}

func (d *document) ourHooks() (found []ourHook) {
	events, _ := items(d.events())
	for _, event := range events {
		name := literalOf(event.first)
		if name == nil {
			continue
		}
		entries, _ := items(event.last)
		for _, entry := range entries {
			grouped, _ := items(member(entry.last, "hooks"))
			for _, hook := range append(grouped, entry) {
				if command, ok := commandOf(hook.last); ok {
					found = append(found, ourHook{hook.last, entry.last, name.String(), command})
				}
			}
		}
	}
	return found
}

// ours returns the commands that ckpt has installed, by event.
func (d *document) ours() map[string][]string {
	commands := make(map[string][]string)
	for _, hook := range d.ourHooks() {
		commands[hook.event] = append(commands[hook.event], hook.command)
	}
	return commands
}

// removeOurs also removes each group and list that held nothing else.
func (d *document) removeOurs() {
	isOurs := func(hook *hujson.Value) bool {
		_, ours := commandOf(hook)
		return ours
	}
	hooks := d.events()
	emptied := removeFrom(hooks, func(event *hujson.Value) bool {
		return removeFrom(event, func(entry *hujson.Value) bool { return isOurs(entry) || removeFrom(member(entry, "hooks"), isOurs) })
	})
	removeFrom(&d.root, func(v *hujson.Value) bool { return emptied && v == hooks })
}

// removeFrom removes items and keeps the comments around them. It reports
// whether that has left nothing at all.
func removeFrom(v *hujson.Value, doomed func(*hujson.Value) bool) (emptied bool) {
	all, _ := items(v)
	for i := range slices.Backward(all) {
		all, closing := items(v)
		if !doomed(all[i].last) {
			continue
		}
		comments := bytes.TrimRight(slices.Concat(all[i].first.BeforeExtra, all[i].last.AfterExtra), spaces)
		next := closing
		switch {
		case i+1 < len(all):
			next = &all[i+1].first.BeforeExtra
		case i > 0 && all[i].last.AfterExtra == nil:
			// The one before is now the last, and must not gain a trailing comma.
			comments = slices.Concat(all[i-1].last.AfterExtra, comments)
			all[i-1].last.AfterExtra = nil
		case i > 0 && all[i-1].last.AfterExtra == nil:
			all[i-1].last.AfterExtra = []byte{} // nor lose the one that it had
		}
		if len(bytes.Trim(comments, spaces)) > 0 && !bytes.HasPrefix(bytes.TrimLeft(*next, " \t\r"), []byte("\n")) {
			comments = append(slices.Clone(comments), '\n') // it may run to the end of its line
		}
		*next = slices.Concat(comments, *next)
		switch c := v.Value.(type) {
		case *hujson.Object:
			c.Members = slices.Delete(c.Members, i, i+1)
		case *hujson.Array:
			c.Elements = slices.Delete(c.Elements, i, i+1)
		}
		emptied = len(all) == 1 && len(bytes.Trim(*closing, spaces)) == 0
		if emptied {
			*closing = nil
		}
	}
	return emptied
}

func (d *document) addEntry(event string, entry entryJSON) error {
	hooks := d.events()
	if hooks == nil {
		hooks = d.add(&d.root, 1, "hooks", &hujson.Object{})
	}
	if _, ok := hooks.Value.(*hujson.Object); !ok {
		return errors.New(`its "hooks" is not an object`)
	}
	depth := 2
	if d.isBare {
		depth = 1
	}
	groups := member(hooks, event)
	if groups == nil {
		groups = d.add(hooks, depth, event, &hujson.Array{})
	}
	if _, ok := groups.Value.(*hujson.Array); !ok {
		return fmt.Errorf("its %q is not a list", event)
	}
	var encoded bytes.Buffer
	enc := json.NewEncoder(&encoded)
	enc.SetEscapeHTML(false)
	enc.SetIndent(strings.Repeat(d.indent, depth+1), d.indent)
	if err := enc.Encode(entry); err != nil {
		return err
	}
	value, err := hujson.Parse(bytes.ReplaceAll(encoded.Bytes(), []byte("\n"), []byte(d.newline)))
	if err != nil {
		return err
	}
	d.add(groups, depth+1, "", value.Value)
	return nil
}

// add appends an item, on a line of its own, to a container at that depth.
func (d *document) add(v *hujson.Value, depth int, name string, value hujson.ValueTrimmed) *hujson.Value {
	all, closing := items(v)
	// A comment after the last item stays with that.
	comments := bytes.TrimRight(*closing, spaces)
	before := slices.Concat(comments, []byte(d.newline+strings.Repeat(d.indent, depth)))
	*closing = (*closing)[len(comments):]
	if len(all) == 0 {
		*closing = []byte(d.newline + strings.Repeat(d.indent, depth-1))
	}
	added := hujson.Value{Value: value, BeforeExtra: before}
	if len(all) > 0 && all[len(all)-1].last.AfterExtra != nil {
		added.AfterExtra = []byte{} // it has trailing commas
	}
	switch c := v.Value.(type) {
	case *hujson.Object:
		added.BeforeExtra = []byte(" ")
		c.Members = append(c.Members, hujson.ObjectMember{Name: hujson.Value{Value: hujson.String(name), BeforeExtra: before}, Value: added})
	case *hujson.Array:
		c.Elements = append(c.Elements, added)
	}
	all, _ = items(v)
	return all[len(all)-1].last
}
