package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/jobspec"
)

const (
	storageUsage    = "the storage (default: the only one, or the one that holds an absolute path)"
	visibilityUsage = "private or workspace"
	// maxValueRead stops the reading of a wrong file. The server's own limit is lower.
	maxValueRead = 128 << 10
)

// fieldFlags gives a command the flags of its kind, and returns what reads them.
func (c assetCommands) fieldFlags(cmd *cobra.Command, isNew bool) func(context.Context) (client.AssetFields, error) {
	var fields client.AssetFields
	// Until they are read, these hold the names of files.
	files := []**string{&fields.Token, &fields.DeployKey, &fields.KnownHosts, &fields.Value}
	writable := func() *bool { return nil }
	textFlag(cmd, &fields.Description, "description", "what it is for")
	textFlag(cmd, &fields.Visibility, "visibility", visibilityUsage)
	switch c.kind {
	case client.Datasets:
		if isNew {
			textFlag(cmd, &fields.Path, "path", "its folder, relative to what the workspace was granted, or absolute on the nodes")
			textFlag(cmd, &fields.Storage, "storage", storageUsage)
		}
		textFlag(cmd, &fields.MountPath, "mount-path", "where jobs see it (default: /mnt/data/NAME)")
		writable = optionalBool(cmd, "writable", "let jobs write to it")
	case client.Images:
		textFlag(cmd, &fields.Image, "image", "its reference, such as pytorch/pytorch:2.10")
	case client.CodeSources:
		textFlag(cmd, &fields.URL, "url", "the Git repository, by https, http or SSH")
		textFlag(cmd, &fields.Ref, "ref", "a branch, tag or commit (default: the repository's default branch)")
		textFlag(cmd, &fields.Username, "username", "the user that goes with the token")
		textFlag(cmd, &fields.Token, "token-file", "a file with the token, or - for standard input; an empty file removes it")
		textFlag(cmd, &fields.DeployKey, "deploy-key-file", "a file with the private SSH key, or - for standard input")
		textFlag(cmd, &fields.KnownHosts, "known-hosts-file", "a file with the SSH server's keys, as ssh-keyscan prints them")
	case client.Secrets:
		textFlag(cmd, &fields.Value, "value-file", "a file with the value, or - for standard input, which is read if no other change is given")
	}
	return func(ctx context.Context) (client.AssetFields, error) {
		fields.Writable = writable()
		if c.kind == client.Secrets && fields.Value == nil && (isNew || fields == (client.AssetFields{})) {
			fields.Value = new("-")
		}
		for _, field := range files {
			if *field != nil {
				text, err := c.readValue(ctx, **field, field == &fields.Value || field == &fields.Token)
				if err != nil {
					return client.AssetFields{}, err
				}
				*field = &text
			}
		}
		return fields, nil
	}
}

// readValue reads a file, or with "-" standard input, less the newline that
// ends a value of one line. At a terminal, such a value is typed unseen.
func (a *app) readValue(ctx context.Context, name string, typeable bool) (string, error) {
	if prompt, err := a.newPrompter(false); err == nil && typeable && name == "-" {
		return prompt.password(ctx, "Value: ")
	}
	data, err := a.readInput(ctx, name, maxValueRead)
	text := string(data)
	switch line := strings.TrimSuffix(strings.TrimSuffix(text, "\n"), "\r"); {
	case len(data) == maxValueRead:
		return "", fmt.Errorf("the value has %s or more, which is too long; is it the right file?", jobspec.Size(maxValueRead).Rounded())
	case strings.ToValidUTF8(text, "") != text: // JSON would change it in silence
		return "", UsageError("the value must be UTF-8 text; encode anything else with base64")
	case !strings.Contains(line, "\n"):
		return line, err
	}
	return text, err
}
