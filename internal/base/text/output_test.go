package text_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ckpt/ckpt/internal/base/text"
)

func TestOutputDropsEscapeCodesAndSpellsOutTheRest(t *testing.T) {
	for input, want := range map[string]string{
		"été 日本 [0m":                      "été 日本 [0m",
		"\x1b[1;38:5:9mred\x1b[m":         "red",
		"\x1b[?25l\x1b[2J\x1b[1 qa":       "a",
		"\x1b]0;title\aa":                 "a",
		"\x1b]8;;x\x1b\\a\x1b]8;;\x1b\\b": "ab",
		"\x1bPq#0\x1b\\a":                 "a",
		"\x1b(0\x1b7\x1bca":               "a",
		"\x1b]0;never ended":              "0;never ended",
		"a\tb":                            "a    b",
		"a\b\u009b\xff\x1b":               `a\b\u009b\xff\x1b`,
		"\x1b\x1b[0m[2J":                  `\x1b[2J`,
	} {
		require.Equal(t, want, text.Output(input), "%q", input)
	}
}
