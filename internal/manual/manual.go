// Package manual reads the Markdown pages, for the tests that hold them to the product.
//
// Every code block is fenced, and has a mark after its language, which readers do not see:
//
//	sh run          e2e runs it against a server of its own, and it must succeed
//	sh refused      the same, but each statement must fail
//	sh needs=WHAT   never run: it needs a cluster, root, an outside service, a terminal to itself, or the source
//	yaml spec       a whole job spec; spec-keys is some of its keys
//	yaml config     the server's config file
//	yaml overlay    a Kubernetes pool's pod_overlay
//	yaml foreign    another program's file, of which only the syntax is checked
//	json TYPE       a value of that type of the package client
//	go client       statements that must compile
//	python webhook  a function that must accept a real delivery, and no other
//	text output     lines that the block before must print
//	text plain      a drawing, or text that no program here reads
package manual

import (
	"bytes"
	"fmt"
	"io/fs"
	"regexp"
	"strings"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/text"
)

// Page is what tests look at in one file.
type Page struct {
	// Path starts at the repository's root.
	Path   string
	Blocks []Block
	// Spans are the inline code, and Links the destinations of links and images.
	Spans, Links []Text
	// Anchors are those that GitHub gives the headings.
	Anchors []string
}

// Text is a piece of a page.
type Text struct {
	// Where is like docs/logs.md:12.
	Where string
	Text  string
}

// Block is a code block.
type Block struct {
	Where string
	// Kind is the language and the mark, such as "sh run". An indented block has none.
	Kind string
	Text string
}

// Read returns every page of the repository at root.
func Read(root fs.FS) (pages []Page, err error) {
	for _, pattern := range []string{"*.md", "docs/*.md", "examples/*.md"} {
		paths, _ := fs.Glob(root, pattern) // the patterns are well formed
		if len(paths) == 0 {
			return nil, fmt.Errorf("no page is like %s", pattern)
		}
		for _, path := range paths {
			source, err := fs.ReadFile(root, path)
			if err != nil {
				return nil, err
			}
			pages = append(pages, Parse(path, source))
		}
	}
	return pages, nil
}

// Blocks returns the blocks of a kind, from all pages.
func Blocks(pages []Page, kind string) (blocks []Block) {
	for _, page := range pages {
		for _, block := range page.Blocks {
			if block.Kind == kind {
				blocks = append(blocks, block)
			}
		}
	}
	return blocks
}

// Parse reads a page as GitHub does.
func Parse(path string, source []byte) Page {
	page := Page{Path: path}
	where := func(node ast.Node) string {
		for node.Type() == ast.TypeInline {
			node = node.Parent()
		}
		if node.Lines().Len() == 0 {
			return path
		}
		return fmt.Sprintf("%s:%d", path, 1+bytes.Count(source[:node.Lines().At(0).Start], []byte("\n")))
	}
	document := goldmark.New(goldmark.WithExtensions(extension.Table)).Parser().Parse(text.NewReader(source))
	walk(document, func(node ast.Node) {
		switch node := node.(type) {
		case *ast.FencedCodeBlock:
			block := Block{Where: where(node), Text: string(node.Lines().Value(source))}
			if node.Info != nil {
				block.Kind = string(node.Info.Value(source))
			}
			page.Blocks = append(page.Blocks, block)
		case *ast.CodeBlock:
			page.Blocks = append(page.Blocks, Block{Where: where(node), Text: string(node.Lines().Value(source))})
		case *ast.CodeSpan:
			page.Spans = append(page.Spans, Text{where(node), plain(node, source)})
		case *ast.Link:
			page.Links = append(page.Links, Text{where(node), string(node.Destination)})
		case *ast.Image:
			page.Links = append(page.Links, Text{where(node), string(node.Destination)})
		case *ast.Heading:
			words := notInAnchor.ReplaceAllString(strings.ToLower(plain(node, source)), "")
			page.Anchors = append(page.Anchors, strings.ReplaceAll(words, " ", "-"))
		}
	})
	return page
}

var notInAnchor = regexp.MustCompile(`[^\pL\pN_ -]`)

func walk(top ast.Node, visit func(ast.Node)) {
	visit(top)
	for child := top.FirstChild(); child != nil; child = child.NextSibling() {
		walk(child, visit)
	}
}

// plain returns the text inside a node, on one line.
func plain(top ast.Node, source []byte) string {
	var all []byte
	walk(top, func(node ast.Node) {
		if node, ok := node.(*ast.Text); ok {
			all = append(all, node.Value(source)...)
		}
	})
	return strings.ReplaceAll(string(all), "\n", " ")
}
