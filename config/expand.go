package config

import (
	"errors"
	"fmt"
	"strings"
)

// expand replaces each ${NAME} in a value with that variable, and $${ with ${. It runs after the YAML is parsed,
// so a variable's text is never read as YAML, nor expanded in turn.
func expand(value string, env map[string]string) (string, error) {
	var out strings.Builder
	for out.Len() <= maxFileSize {
		before, after, found := strings.Cut(value, "${")
		if !found {
			return out.String() + value, nil
		}
		if literal, escaped := strings.CutSuffix(before, "$"); escaped {
			out.WriteString(literal + "${")
			value = after
			continue
		}
		name, rest, closed := strings.Cut(after, "}")
		if !closed || !isVariableName(name) {
			return "", errors.New("${ needs a variable's name and }, with no default; write $${ for the text itself")
		}
		text, set := env[name]
		if !set {
			return "", fmt.Errorf("${%s} is not set; export %[1]s, or write the value here", name)
		}
		if text = strings.TrimSpace(text); text == "" {
			return "", fmt.Errorf("${%s} is empty; give %[1]s a value, or write the value here", name)
		}
		out.WriteString(before + text)
		value = rest
	}
	return "", fmt.Errorf("its variables expand to more than %d MiB; shorten them", maxFileSize>>20)
}

func isVariableName(name string) bool {
	return name != "" && !isDigit(rune(name[0])) && !strings.ContainsFunc(name, func(r rune) bool {
		return r != '_' && !isDigit(r) && !isLetter(r)
	})
}

func isDigit(r rune) bool  { return '0' <= r && r <= '9' }
func isLetter(r rune) bool { return 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' }
