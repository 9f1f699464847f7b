// Command reference prints the tables of docs/reference.md or, with -answers, those of docs/kubectl-reference.md.
// It reads the source, which is cheaper than linking a scheduler.
package main

import (
	"flag"
	"fmt"
	"log"
	"slices"
	"strings"
)

func main() {
	answers := flag.Bool("answers", false, "Print the fields of the kubectl plugin's JSON.")
	flag.Parse()
	run := printTables
	if *answers {
		run = printAnswers
	}
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func printRows(columns []string, rows [][]string) {
	fmt.Println()
	for _, row := range append([][]string{columns, slices.Repeat([]string{"---"}, len(columns))}, rows...) {
		fmt.Printf("| %s |\n", strings.Join(row, " | "))
	}
}

func code(text string) string { return "`" + text + "`" }
