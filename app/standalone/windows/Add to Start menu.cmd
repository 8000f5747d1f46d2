@echo off
rem Adds ShapeBM to this user's Start menu, and lets it open .shapebm files.
rem Run it again after moving this folder.
setlocal
set "SHAPEBM_EDITOR=%~dp0ShapeBM Editor.exe"
set "CLASSES=HKCU\Software\Classes"

reg add "%CLASSES%\.shapebm" /ve /d ShapeBM.Document /f >nul
if errorlevel 1 goto failed
reg add "%CLASSES%\ShapeBM.Document" /ve /d "ShapeBM document" /f >nul
if errorlevel 1 goto failed
reg add "%CLASSES%\ShapeBM.Document\DefaultIcon" /ve /d "%SHAPEBM_EDITOR%,0" /f >nul
if errorlevel 1 goto failed
rem Delayed expansion inserts the path after cmd has parsed the line, so that it may hold an ampersand.
setlocal enabledelayedexpansion
reg add "%CLASSES%\ShapeBM.Document\shell\open\command" /ve /d "\"!SHAPEBM_EDITOR!\" \"%%1\"" /f >nul
if errorlevel 1 goto failed
endlocal
powershell -NoProfile -Command "$link = (New-Object -ComObject WScript.Shell).CreateShortcut([Environment]::GetFolderPath('Programs') + '\ShapeBM.lnk'); $link.TargetPath = $env:SHAPEBM_EDITOR; $link.Save()"
if errorlevel 1 goto failed

echo ShapeBM is in the Start menu, and opens .shapebm files.
pause
exit /b 0

:failed
echo ShapeBM could not be added. You can still start "ShapeBM Editor" in this folder.
pause
exit /b 1
