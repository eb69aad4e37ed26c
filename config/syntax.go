package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"

	"go.yaml.in/yaml/v4"
)

// parseYAML returns the file's one document, or nil if it has none or cannot be parsed.
func (d *decoder) parseYAML(data []byte) *yaml.Node {
	if len(data) > maxFileSize {
		d.add(place{source: d.name}, "the file is larger than %d MiB; is it the configuration?", maxFileSize>>20)
		return nil
	}
	var root *yaml.Node
	for parser := yaml.NewDecoder(bytes.NewReader(data)); ; {
		var document yaml.Node
		switch err := parser.Decode(&document); {
		case errors.Is(err, io.EOF):
			return root
		case err != nil:
			d.syntaxError(err, data)
			return nil
		case len(document.Content) == 0 || isNull(document.Content[0]):
		case root != nil:
			d.add(place{source: d.name, line: document.Line}, "a second document starts here; remove the --- line")
			return nil
		default:
			root = document.Content[0]
		}
	}
}

// syntaxError reports the parser's complaint without the line's text, which may hold a secret.
func (d *decoder) syntaxError(err error, data []byte) {
	var syntax *yaml.LoadError
	if !errors.As(err, &syntax) {
		d.add(place{source: d.name}, "not valid YAML: %v", err)
		return
	}
	message, line := syntax.Message, syntax.Mark.Line
	switch habit, habitLine := foreignHabit(data, line); {
	case syntax.Stage == yaml.ReaderStage:
		message += "; save the file as UTF-8 text"
	case habit != "":
		message, line = habit, habitLine
	case strings.Contains(message, "unknown anchor"), strings.Contains(syntax.ContextMsg, "alias"):
		message = "* starts an alias, and no anchor has that name; put quotes around a value that starts with *"
	case strings.Contains(syntax.ContextMsg, "flow"):
		message += fmt.Sprintf(" in the bracket that opens on line %d; close it, put commas between its items, "+
			`and quotes around those with braces, such as "${NAME}" or "product:{id}"`, syntax.ContextMark.Line)
	case strings.Contains(syntax.ContextMsg, "quoted"):
		line = syntax.ContextMark.Line
		message += "; close the quote, and use single quotes around a value that has backslashes"
	case strings.Contains(syntax.ContextMsg, "simple key"):
		line = syntax.ContextMark.Line
		message += "; write key: value, with a space after the colon"
	default:
		message += "; indent with spaces, line up the keys of a block, and put quotes around a value with punctuation"
	}
	d.add(place{source: d.name, line: line}, "not valid YAML: %s", message)
}

// foreignHabit looks for what pasting and other formats bring in, up to the line where the parser gave up. The
// parser's own words for these do not name them.
func foreignHabit(data []byte, failed int) (message string, line int) {
	isJSON := bytes.HasPrefix(bytes.TrimSpace(data), []byte("{"))
	for text := range strings.Lines(string(data)) {
		if line++; line > failed {
			break
		}
		switch content := strings.TrimLeft(text, " \t"); {
		case strings.HasPrefix(content, "#"):
		case strings.HasPrefix(content, "```"):
			return "this is a Markdown fence; remove it", line
		case strings.HasPrefix(content, "//"), strings.HasPrefix(content, "/*"):
			return "a comment starts with #, not with a slash", line
		case line < failed-1: // inside quotes, the next two are no fault
		case strings.Contains(text, "\u00a0"):
			return "the line has a no-break space; type a plain one", line
		case !isJSON && strings.HasPrefix(strings.TrimLeft(text, " "), "\t"):
			return "the line is indented with a tab; use spaces", line
		}
	}
	return "", 0
}

func isNull(n *yaml.Node) bool { return n.Kind == yaml.ScalarNode && n.ShortTag() == "!!null" }

// Aliases let a small file stand for a huge one, and a merge can name itself, so both are bounded.
const (
	maxNodes      = 2_000_000
	maxMergeDepth = 16
)

// resolve follows an alias. It returns nil, having said why, for a node that must not be read.
func (d *decoder) resolve(n *yaml.Node, at place) *yaml.Node {
	if n.Kind == yaml.AliasNode {
		n = n.Alias
	}
	// A long value counts as many, since an alias can repeat it for nothing.
	if d.nodes += 1 + len(n.Value)/32; d.nodes > maxNodes {
		d.add(place{source: d.name}, "aliases expand to more than %d values; put what is shared under defaults",
			maxNodes)
		return nil
	}
	if n.Style&yaml.TaggedStyle != 0 && n.ShortTag() != "!!str" {
		d.add(at, "YAML tags are not supported; put quotes around a value that starts with !")
		return nil
	}
	return n
}

// pair is an entry of a mapping.
type pair struct{ key, value *yaml.Node }

// pairs lists a mapping's entries, followed by those that it merges in with << and does not have itself.
func (d *decoder) pairs(mapping *yaml.Node, at place, depth int) []pair {
	var own, merged []pair
	lines := map[string]int{}
	for i := 0; i+1 < len(mapping.Content) && !d.full(); i += 2 {
		key, value := d.resolve(mapping.Content[i], at), mapping.Content[i+1]
		if key == nil {
			return nil
		}
		here := place{at.source, key.Line, at.key}
		switch first, repeated := lines[key.Value]; {
		case key.Kind != yaml.ScalarNode:
			d.add(here, "a key must be a plain word; put quotes around a value that starts with { or [")
		case repeated:
			d.add(here, "%s is already set on line %d; keep one, or start a new list item with -", quoteKey(key.Value),
				first)
		case key.ShortTag() == "!!merge":
			merged = append(merged, d.merged(value, here, depth+1)...)
		default:
			own, lines[key.Value] = append(own, pair{key, value}), key.Line
		}
	}
	for _, p := range merged {
		if _, taken := lines[p.key.Value]; !taken {
			own, lines[p.key.Value] = append(own, p), p.key.Line
		}
	}
	return own
}

func (d *decoder) merged(n *yaml.Node, at place, depth int) (all []pair) {
	switch n = d.resolve(n, at); {
	case n == nil:
	case depth > maxMergeDepth:
		d.add(at, "<< is nested more than %d deep, or merges itself; put what is shared under defaults", maxMergeDepth)
	case n.Kind == yaml.MappingNode:
		return d.pairs(n, at, depth)
	case n.Kind == yaml.SequenceNode:
		for i := 0; i < len(n.Content) && d.nodes <= maxNodes; i++ {
			all = append(all, d.merged(n.Content[i], at, depth+1)...)
		}
	default:
		d.add(at, "<< takes an alias of a mapping, such as *common")
	}
	return all
}
