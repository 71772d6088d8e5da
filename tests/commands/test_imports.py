def test_dry_run_prints_the_import_summary_and_stores_nothing(site):
    (site.directory / "a.csv").write_bytes("story;Oil, gas;Море\nПорт открыт;0;1\nБез ответа;;\n".encode("cp1251"))
    assert "no column of text" in site.run_command("import", "news", "a.csv", "--dry-run", check=False).stderr

    arguments = ["import", "news", "a.csv", "--text-column", "story", "--label-column", "Oil, gas"]
    arguments += ["--label-column", "Море"]
    *summary, last_line = site.run_command(*arguments, "--dry-run").stdout.splitlines()
    assert (summary[-1], last_line) == ("Documents: 2. Topics: 1. Unlabelled: 1.", "Nothing was stored.")
    assert all(text in "".join(summary) for text in ("encoding: cp1251", "separator: semicolon", "Порт открыт"))
    assert "no collection named" in site.run_command("export", "news", check=False).stderr

    assert site.run_command(*arguments).stdout.splitlines()[:-1] == summary
    assert [row["labels"] for row in site.read_jsonl("export", "news", "--what", "source")] == [["Море"], None]

    (site.directory / "a.csv").write_text("story;Oil, gas;Море\nПорт открыт;1;0\n")
    result = site.run_command(*arguments, "--dry-run", check=False)
    assert result.returncode and "1 known id has other labels" in result.stdout and "--update-labels" in result.stdout


def test_topic_list_creates_a_collection_only_on_success(site):
    (site.directory / "bad.csv").write_text("name,parent\nWheat,Crops\n")
    assert "bad.csv, line 2" in site.run_command("topics", "news", "bad.csv", check=False).stderr
    assert "no collection named" in site.run_command("export", "news", check=False).stderr

    (site.directory / "good.csv").write_text("name,parent\nWheat,Crops\nCrops,\n")
    assert "New topics: 2." in site.run_command("topics", "news", "good.csv", "--dry-run").stdout
    assert site.run_command("topics", "news", "good.csv").stdout == "Topics in news: 2, of which 2 are new.\n"
    assert '"Wheat","Crops"' in site.run_command("export", "news", "--what", "topics").stdout


def test_import_and_export_work_on_an_ascii_terminal(site):
    (site.directory / "a.csv").write_text("text,labels\nПорт открыт,Море\n", encoding="utf-8")
    site.environment["PYTHONIOENCODING"] = "ascii"
    assert "1 added" in site.run_command("import", "news", "a.csv").stdout
    assert [row["labels"] for row in site.read_jsonl("export", "news")] == [["Море"]]
    assert "Порт открыт" in site.run_command("export", "news", "--format", "csv").stdout
