package main

import "github.com/spf13/cobra"

func (a *app) manCommands() []*cobra.Command { return nil }
