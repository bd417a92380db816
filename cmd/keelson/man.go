package main

import (
	"os"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/cobra/doc"
)

func (a *app) manCommand() *cobra.Command {
	return &cobra.Command{
		Use: "man DIRECTORY", Short: "Write a man page for each command", Args: takes(1, 1),
		// It is for those who package Keelson.
		Hidden: true,
		RunE: func(command *cobra.Command, args []string) error {
			if err := os.MkdirAll(args[0], 0o755); err != nil {
				return err
			}
			root := command.Root()
			root.DisableAutoGenTag = true
			helpToMarkdown(root)
			return doc.GenManTree(root,
				&doc.GenManHeader{Section: "1", Source: "keelson " + thisBuild().Version, Manual: "Keelson"}, args[0])
		},
	}
}

// helpToMarkdown keeps indented lines as they stand, and the rest from being read as markup.
func helpToMarkdown(command *cobra.Command) {
	plain := strings.NewReplacer("*", `\*`, "<", `\<`, "[", `\[`, "~", `\~`, "`", "\\`", `\`, `\\`)
	var text strings.Builder
	inBlock := false
	for line := range strings.Lines(command.Long) {
		isIndented := strings.HasPrefix(line, " ")
		if isIndented != inBlock {
			text.WriteString("\n")
		}
		inBlock = isIndented
		if inBlock {
			text.WriteString("    " + line)
		} else {
			text.WriteString(plain.Replace(line))
		}
	}
	command.Long = text.String()
	for _, child := range command.Commands() {
		helpToMarkdown(child)
	}
}
