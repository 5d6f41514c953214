"""The dashboard's entry point. It only reads the project named by WORKBENCH_PROJECT."""

import os

import streamlit as st

import workbench
from workbench.dashboard import budget


def main() -> None:
    st.set_page_config("Severity Workbench", layout="wide")
    try:
        budget.show(workbench.Project(os.environ.get("WORKBENCH_PROJECT", ".")))
    except workbench.WorkbenchError as error:
        st.error("This page cannot be shown.")
        st.text(str(error))


if __name__ == "__main__":
    main()
